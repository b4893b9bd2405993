// Turns block-quantized weights into floats in one pass, for the look-up of rows and for gradients.
#include <algorithm>

#include "engine/device/kernel.h"
#include "engine/ops/quantized/blocks.h"

namespace engine::internal {
namespace {

template <int kBits>
void dequantize_bytes(const uint8_t* from, int64_t bytes, float zero, float scale, float* to) {
  constexpr int kCodes = 8 / kBits;
#pragma omp simd
  for (int64_t i = 0; i < bytes; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < kCodes; ++j)
      to[i * kCodes + j] = (static_cast<float>(from[i] >> (j * kBits) & ((1 << kBits) - 1)) - zero) * scale;
  }
}

Kernel block_dequantize_kernel(KernelSetup& setup) {
  const BlockLayout layout(setup, 0);
  const auto whole_bytes = layout.bits == 8   ? dequantize_bytes<8>
                           : layout.bits == 4 ? dequantize_bytes<4>
                                              : dequantize_bytes<2>;
  return [=](const KernelCall& call) {
    const void* zero_points = layout.has_zero_points() ? call.input(2) : nullptr;
    const auto do_row = [&](int64_t row) {
      for (int64_t block = 0; block < layout.blocks; ++block) {
        const int64_t first = block * layout.block_size, count = std::min(layout.block_size, layout.columns - first);
        const uint8_t* from = call.input<uint8_t>(0) + (row * layout.blocks + block) * layout.block_bytes;
        const float scale = call.input<float>(1)[row * layout.blocks + block];
        const float zero = layout.zero_point(zero_points, row, block);
        float* to = call.output<float>() + row * layout.columns + first;
        whole_bytes(from, count * layout.bits / 8, zero, scale, to);
        for (int64_t i = count; i * layout.bits % 8 != 0; --i)
          to[i - 1] = (static_cast<float>(layout.code(from, i - 1)) - zero) * scale;
      }
    };
    call.pool().parallel_for(layout.rows, 0.4 * static_cast<double>(layout.columns),
                             [&](int64_t begin, int64_t end, int) {
                               for (int64_t row = begin; row < end; ++row) do_row(row);
                             });
  };
}

}  // namespace

void register_dequantize_kernels(KernelTable& table) {
  table.add({.op = "BlockDequantize",
             .types = {float32},
             .prepare = block_dequantize_kernel,
             .supports = [](const NodeView& node) { return BlockLayout(node, 0).has_readable_zero_points(); }});
}

}  // namespace engine::internal
