// Copies between ordinary host memory and a GPU, which are queued because they pass through pinned memory.
#pragma once

#include <cstddef>
#include <vector>

#include "cuda/driver.h"

namespace engine::internal::gpu {

// Not thread-safe. The pinned memory is used from front to back, and is free again after each wait.
class Transfers {
 public:
  explicit Transfers(Driver& driver) : driver_(driver) {}
  Transfers(const Transfers&) = delete;
  Transfers& operator=(const Transfers&) = delete;
  ~Transfers();

  // `from` is free again on return.
  void upload(void* to, const void* from, size_t bytes);
  // `to` is written by the next wait, and must last until that or abandon_downloads().
  void download(void* to, const void* from, size_t bytes);
  void abandon_downloads() { downloads_.clear(); }
  // Until all the work on the stream is done.
  void wait();

 private:
  struct Download {
    void* to;
    const std::byte* staged;
    size_t bytes;
  };

  std::byte* take(size_t bytes, size_t whole_copy);

  Driver& driver_;
  std::byte* pinned_ = nullptr;
  size_t capacity_ = 0, used_ = 0;
  std::vector<Download> downloads_;
};

}  // namespace engine::internal::gpu
