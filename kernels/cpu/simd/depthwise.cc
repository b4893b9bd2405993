// Depthwise convolution in its three directions, vectorized over the channels.
#include "kernels/cpu/simd/depthwise.h"

#include "kernels/cpu/simd/window_walk.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

// The pixels that share each load of a weight.
constexpr int kPixelsAtOnce = 4;

template <class T>
void convolve(const WindowWalk& walk, const T* input, const T* filter, T* output, ThreadPool& pool) {
  const int64_t step = walk.pixel_step(), channels = walk.channels();
  walk.gather(pool, [&](int64_t begin, int64_t end) {
    walk.for_each_block<T, kPixelsAtOnce>(begin, end, [=, &walk]<int kPixels>(const Span& block, Lanes<T> lanes) {
      Packet<T> sums[kPixels];
      unrolled<kPixels>([&](int p) { sums[p] = splat(T{0}); });
      walk.for_each_tap(block, [&](int64_t at, int64_t tap) {
        const Packet<T> weights = lanes.load(filter + tap);
        unrolled<kPixels>(
            [&](int p) { sums[p] = packets::pmadd(lanes.load(input + at + p * step), weights, sums[p]); });
      });
      unrolled<kPixels>([&](int p) { lanes.store(output + block.output + p * channels, sums[p]); });
    });
  });
}

template <class T>
void convolve_to_input(const WindowWalk& walk, T* input, const T* filter, const T* output, ThreadPool& pool) {
  const int64_t step = walk.pixel_step(), channels = walk.channels();
  walk.scatter(input, pool, [&](int64_t begin, int64_t end) {
    walk.for_each_block<T, kPixelsAtOnce>(begin, end, [=, &walk]<int kPixels>(const Span& block, Lanes<T> lanes) {
      Packet<T> grads[kPixels];
      unrolled<kPixels>([&](int p) { grads[p] = lanes.load(output + block.output + p * channels); });
      walk.for_each_tap(block, [&](int64_t at, int64_t tap) {
        const Packet<T> weights = lanes.load(filter + tap);
        unrolled<kPixels>([&](int p) { lanes.add_to(input + at + p * step, packets::pmul(grads[p], weights)); });
      });
    });
  });
}

// Adds the share of the rows [begin, end) to `filter`.
template <class T>
void convolve_to_filter(const WindowWalk& walk, const T* input, T* filter, const T* output, int64_t begin,
                        int64_t end) {
  const int64_t step = walk.pixel_step(), channels = walk.channels();
  walk.for_each_block<T, kPixelsAtOnce>(begin, end, [=, &walk]<int kPixels>(const Span& block, Lanes<T> lanes) {
    Packet<T> grads[kPixels];
    unrolled<kPixels>([&](int p) { grads[p] = lanes.load(output + block.output + p * channels); });
    walk.for_each_tap(block, [&](int64_t at, int64_t tap) {
      Packet<T> sum = splat(T{0});
      unrolled<kPixels>([&](int p) { sum = packets::pmadd(lanes.load(input + at + p * step), grads[p], sum); });
      lanes.add_to(filter + tap, sum);
    });
  });
}

}  // namespace

Kernel prepare_depthwise(KernelSetup& setup, const Window& window) {
  return dispatch<float, double>(setup.output_type(), [&]<class T>(T) -> Kernel {
    return [walk = WindowWalk(window)](const KernelCall& call) {
      convolve(walk, call.input<T>(0), call.input<T>(1), call.output<T>(), call.pool());
    };
  });
}

Kernel prepare_depthwise_to_input(KernelSetup& setup, const Window& window) {
  return dispatch<float, double>(setup.output_type(), [&]<class T>(T) -> Kernel {
    return [walk = WindowWalk(window)](const KernelCall& call) {
      convolve_to_input(walk, call.output<T>(), call.input<T>(1), call.input<T>(2), call.pool());
    };
  });
}

Kernel prepare_depthwise_to_filter(KernelSetup& setup, const Window& window) {
  const WindowWalk walk(window);
  const int64_t size = setup.output_shape().num_elements();
  const int64_t shards = setup.runtime().pool().shards_for(walk.rows(), walk.row_nanoseconds());
  // Each shard has a filter of its own to sum into.
  setup.reserve_scratch(shards * size * size_of(setup.output_type()));
  return dispatch<float, double>(setup.output_type(), [&]<class T>(T) -> Kernel {
    return [=](const KernelCall& call) {
      T *partials = call.scratch<T>(), *filter = call.output<T>();
      std::fill_n(partials, shards * size, T{0});
      call.pool().parallel_for(walk.rows(), walk.row_nanoseconds(), [&](int64_t begin, int64_t end, int shard) {
        convolve_to_filter(walk, call.input<T>(0), partials + shard * size, call.input<T>(2), begin, end);
      });
      std::copy_n(partials, size, filter);
      for (int64_t shard = 1; shard < shards; ++shard) {
#pragma omp simd
        for (int64_t i = 0; i < size; ++i) filter[i] += partials[shard * size + i];
      }
    };
  });
}

}  // namespace engine::ENGINE_ISA
