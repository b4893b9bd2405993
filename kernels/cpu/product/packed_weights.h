// A product's weights, its input 1, in the layout that a kernel reads fastest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "engine/device/kernel.h"

namespace engine::internal {

// Weights that the compiler marked for prepacking are packed on first use and again after each write, into memory that
// all the kernels of a session share. Others are packed in every call, into scratch.
class PackedWeights {
 public:
  static bool are_prepacked(const KernelSetup& setup);

  // Kernels that give the same `layout` must pack the same weights into the same bytes.
  PackedWeights(const KernelSetup& setup, std::string_view layout, int64_t bytes);

  int64_t scratch_bytes() const { return kept_ ? 0 : bytes_; }

  // Calls `pack(to)` if need be. The packed weights stay as they are while the result is held.
  template <class Pack>
  Tensor get(const KernelCall& call, std::byte* scratch, const Pack& pack) const {
    if (kept_) {
      return get_kept(call.input(1), &pack,
                      [](const void* erased, void* to) { (*static_cast<const Pack*>(erased))(to); });
    }
    pack(scratch);
    return Tensor::wrap(uint8, {bytes_}, scratch);
  }

 private:
  struct Kept;
  struct Index;

  Tensor get_kept(const void* weights, const void* pack, void (*call)(const void* pack, void* to)) const;

  int64_t bytes_;
  std::shared_ptr<Kept> kept_;
};

}  // namespace engine::internal
