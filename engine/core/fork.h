// For objects that own threads: fork() copies the objects, but not their threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

namespace engine::internal {

// Remembers the process that made it. Asking costs no system call.
class ProcessMark {
 public:
  bool has_forked() const { return forks_ != forks(); }

 private:
  static uint64_t forks();

  uint64_t forks_ = forks();
};

// Takes what cannot be joined, woken or unlocked in a forked child, and never destroys it.
template <class T>
void abandon(T object) {
  alignas(T) std::byte storage[sizeof(T)];
  new (storage) T(std::move(object));
}

}  // namespace engine::internal
