// Rotary position embedding, in one pass over its input.
#include <algorithm>
#include <vector>

#include "engine/device/kernel.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

template <bool kInterleaved, bool kPerElement>
void rotate_pairs(const float* x, const float* cos, const float* sin, int64_t pairs, float* y) {
#pragma omp simd
  for (int64_t i = 0; i < pairs; ++i) {
    const int64_t a = kInterleaved ? 2 * i : i, b = kInterleaved ? 2 * i + 1 : i + pairs;
    y[a] = x[a] * cos[kPerElement ? a : i] - x[b] * sin[kPerElement ? a : i];
    y[b] = x[b] * cos[kPerElement ? b : i] + x[a] * sin[kPerElement ? b : i];
  }
}

// A leading axis of the input, and the tables' stride along it, which is 0 where they broadcast.
struct Axis {
  int64_t count, stride;
};

Kernel prepare_rotary(KernelSetup& setup) {
  const Shape &x = setup.input_shape(0), &table = setup.input_shape(1);
  const bool interleaved = setup.attr<bool>("interleaved"), per_element = setup.attr<bool>("per_element");
  const auto rotate = interleaved ? (per_element ? rotate_pairs<true, true> : rotate_pairs<true, false>)
                                  : (per_element ? rotate_pairs<false, true> : rotate_pairs<false, false>);
  const int64_t size = x[-1], pairs = per_element ? table[-1] / 2 : table[-1], rows = x.num_elements() / size;
  std::vector<Axis> axes;  // From the innermost.
  for (int64_t axis = -2, stride = table[-1]; axis >= -table.rank(); stride *= table[axis--]) {
    if (x[axis] > 1) axes.push_back({x[axis], table[axis] == 1 ? 0 : stride});
  }
  return [=](const KernelCall& call) {
    call.pool().parallel_for(rows, 5 + 0.15 * static_cast<double>(size), [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        int64_t entry = 0, rest = row;
        for (const Axis& axis : axes) {
          entry += rest % axis.count * axis.stride;
          rest /= axis.count;
        }
        const float* from = call.input<float>(0) + row * size;
        float* to = call.output<float>() + row * size;
        rotate(from, call.input<float>(1) + entry, call.input<float>(2) + entry, pairs, to);
        std::copy(from + 2 * pairs, from + size, to + 2 * pairs);
      }
    });
  };
}

}  // namespace

void register_rotary_kernels(KernelTable& table) {
  table.add({.op = "RotaryEmbedding", .types = {float32}, .prepare = prepare_rotary});
}

}  // namespace engine::ENGINE_ISA
