// Kernels that turn quantized weights into floats in one pass, where their composites would keep a copy at each step.
#include <algorithm>

#include "engine/device/kernel.h"
#include "engine/ops/quantized/blocks.h"

namespace engine::internal {
namespace {

// Where the row numbered `row` of a tensor of shape `whole` begins in one of shape `part` that is broadcast to it.
int64_t broadcast_offset(int64_t row, const Shape& whole, const Shape& part) {
  int64_t offset = 0, stride = part.rank() > 0 ? part[-1] : 1;
  for (int back = 2; back <= part.rank(); ++back) {
    if (part[-back] > 1) offset += row % whole[-back] * stride;
    row /= whole[-back];
    stride *= part[-back];
  }
  return offset;
}

int64_t row_length(const Shape& shape) { return shape.rank() > 0 ? shape[-1] : 1; }

Kernel linear_dequantize_kernel(KernelSetup& setup) {
  const Shape whole = setup.input_shape(0), scales = setup.input_shape(1), zero_points = setup.input_shape(2);
  const int64_t length = row_length(whole), rows = whole.num_elements() / length;
  const int64_t scale_step = row_length(scales) > 1, zero_step = row_length(zero_points) > 1;
  return dispatch<int8_t, uint8_t>(setup.input_type(0), [&]<class Q>(Q) -> Kernel {
    return [=](const KernelCall& call) {
      call.pool().parallel_for(rows, static_cast<double>(length) + 10, [&](int64_t begin, int64_t end, int) {
        for (int64_t row = begin; row < end; ++row) {
          const Q* from = call.input<Q>(0) + row * length;
          const float* scale = call.input<float>(1) + broadcast_offset(row, whole, scales);
          const Q* zero = call.input<Q>(2) + broadcast_offset(row, whole, zero_points);
          float* to = call.output<float>() + row * length;
          for (int64_t i = 0; i < length; ++i)
            to[i] = static_cast<float>(from[i] - zero[i * zero_step]) * scale[i * scale_step];
        }
      });
    };
  });
}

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
  // The composite is better for activations, since it fuses with the ops around it.
  table.add({.op = "LinearDequantize",
             .types = {float32},
             .prepare = linear_dequantize_kernel,
             .supports = [](const NodeView& node) {
               return node.constant(0) != nullptr && size_of(node.input_type(0)) == 1;
             }});
  table.add({.op = "BlockDequantize",
             .types = {float32},
             .prepare = block_dequantize_kernel,
             .supports = [](const NodeView& node) { return BlockLayout(node, 0).has_readable_zero_points(); }});
}

}  // namespace engine::internal
