// Depthwise convolution in its three directions, vectorized over the channels.
#include "kernels/cpu/simd/product/depthwise.h"

#include <concepts>

#include "kernels/cpu/simd/product/contraction.h"
#include "kernels/cpu/simd/product/epilogue_packets.h"
#include "kernels/cpu/simd/window_walk.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

// The pixels that share each load of a weight.
constexpr int kPixelsAtOnce = 4;

template <class T>
void convolve(const WindowWalk& walk, const T* input, const T* filter, T* output, const Epilogue& epilogue,
              ThreadPool& pool) {
  const int64_t step = walk.pixel_step(), channels = walk.channels();
  walk.gather(pool, [&](int64_t begin, int64_t end) {
    walk.for_each_block<T, kPixelsAtOnce>(begin, end, [=, &walk]<int kPixels>(const Span& block, Lanes<T> lanes) {
      Packet<T> sums[kPixels][1];
      unrolled<kPixels>([&](int p) { sums[p][0] = splat(T{0}); });
      walk.for_each_tap(block, [&](int64_t at, int64_t tap) {
        const Packet<T> weights = lanes.load(filter + tap);
        unrolled<kPixels>(
            [&](int p) { sums[p][0] = packets::pmadd(lanes.load(input + at + p * step), weights, sums[p][0]); });
      });
      const auto offset_of = [&](int p) { return block.output + p * channels; };
      if constexpr (std::same_as<T, float>) finish(epilogue, sums, lanes, block.channel, offset_of);
      unrolled<kPixels>([&](int p) { lanes.store(output + offset_of(p), sums[p][0]); });
    });
  });
}

// The usual filter has three taps each way. With that known, adjacent pixels share their loads.
constexpr int kSide = 3;

bool has_usual_filter(const Window& window) {
  const auto is_usual = [](const WindowAxis& axis) { return axis.taps == kSide && axis.dilation == 1; };
  return window.rank == 4 && is_usual(window.axes[1]) && is_usual(window.axes[2]) && window.axes[2].stride <= 2 &&
         window.axes[2].output >= kPixelsAtOnce;
}

// Computes one line of outputs.
template <int kStride>
[[gnu::flatten]] void convolve_line(const Window& window, int64_t line, const float* input, const float* filter,
                                    float* output, const Epilogue epilogue) {
  constexpr int kColumns = (kPixelsAtOnce - 1) * kStride + kSide;
  const WindowAxis down = window.axes[1], across = window.axes[2];
  const int64_t channels = window.input_channels, image = line / down.output;
  const int64_t top = line % down.output * down.stride - down.padding;
  const int64_t first_tap = std::max<int64_t>(0, -top), end_tap = std::min<int64_t>(kSide, down.input - top);
  for (int64_t next = 0; next < across.output; next += kPixelsAtOnce) {
    // The last group of pixels overlaps the one before it.
    const int64_t first = std::min(next, across.output - kPixelsAtOnce), left = first * kStride - across.padding;
    const int64_t corner = ((image * down.input + top) * across.input + left) * channels;
    const auto convolve_pixels = [&](const auto& is_inside) {
      for (int64_t c = 0; c < channels; c += kLanes<float>) {
        const Lanes<float> lanes(channels - c);
        Floats sums[kPixelsAtOnce][1];
        unrolled<kPixelsAtOnce>([&](int p) { sums[p][0] = splat(0.0F); });
        for (int64_t y = first_tap; y < end_tap; ++y) {
          const int64_t row = corner + y * across.input * channels + c;
          Floats weights[kSide], pixels[kColumns];
          unrolled<kSide>([&](int x) { weights[x] = lanes.load(filter + (y * kSide + x) * channels + c); });
          unrolled<kColumns>(
              [&](int x) { pixels[x] = is_inside(x) ? lanes.load(input + (row + x * channels)) : splat(0.0F); });
          unrolled<kPixelsAtOnce>([&](int p) {
            // Summed apart, the rows do not wait for one another.
            Floats sum = pixels[p * kStride] * weights[0];
            unrolled<kSide - 1>([&](int x) { sum = packets::pmadd(pixels[p * kStride + x + 1], weights[x + 1], sum); });
            sums[p][0] += sum;
          });
        }
        const auto offset_of = [&](int p) { return (line * across.output + first + p) * channels + c; };
        finish(epilogue, sums, lanes, c, offset_of);
        unrolled<kPixelsAtOnce>([&](int p) { lanes.store(output + offset_of(p), sums[p][0]); });
      }
    };
    if (left >= 0 && left + kColumns <= across.input) {
      convolve_pixels([](int) { return true; });
    } else {
      convolve_pixels([&](int x) { return left + x >= 0 && left + x < across.input; });
    }
  }
}

Kernel prepare_usual_filter(const Window& window, const PostOps& post_ops) {
  const auto convolve = window.axes[2].stride == 1 ? convolve_line<1> : convolve_line<2>;
  const auto packets = static_cast<double>(window.axes[2].output * ceil_divide(window.input_channels, kLanes<float>));
  return [=](const KernelCall& call) {
    const Epilogue epilogue = post_ops.epilogue.of(call);
    call.pool().parallel_for(window.batch * window.axes[1].output, 2 * packets, [&](int64_t begin, int64_t end, int) {
      for (int64_t line = begin; line < end; ++line) {
        convolve(window, line, call.input<float>(0), call.input<float>(1), call.output<float>(), epilogue);
      }
    });
  };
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

Kernel prepare_depthwise(KernelSetup& setup, const Window& window, const PostOps& post_ops) {
  if (setup.output_type() == float32 && has_usual_filter(window)) {
    return then_pool(setup, prepare_usual_filter(window, post_ops), post_ops);
  }
  const Kernel kernel = dispatch<float, double>(setup.output_type(), [&]<class T>(T) -> Kernel {
    return [walk = WindowWalk(window), post_ops](const KernelCall& call) {
      convolve(walk, call.input<T>(0), call.input<T>(1), call.output<T>(), post_ops.epilogue.of(call), call.pool());
    };
  });
  return then_pool(setup, kernel, post_ops);
}

Kernel prepare_depthwise_to_input(KernelSetup& setup, const Window& window, const PostOps& post_ops) {
  const int64_t channels = window.input_channels, pixels = setup.output_shape().num_elements() / channels;
  const Kernel kernel = dispatch<float, double>(setup.output_type(), [&]<class T>(T) -> Kernel {
    return [=, walk = WindowWalk(window)](const KernelCall& call) {
      convolve_to_input(walk, call.output<T>(), call.input<T>(1), call.input<T>(2), call.pool());
      if (post_ops.epilogue.is_empty()) return;
      const Epilogue epilogue = post_ops.epilogue.of(call);
      call.pool().parallel_for(pixels, static_cast<double>(channels) / 4, [&](int64_t begin, int64_t end, int) {
        for (int64_t i = begin; i < end; ++i) finish_row(epilogue, call.output<float>(), i * channels, 0, channels);
      });
    };
  });
  return after_unpooling(setup, kernel, post_ops);
}

Kernel prepare_depthwise_to_filter(KernelSetup& setup, const Window& window, const PostOps& post_ops) {
  const WindowWalk walk(window);
  const int64_t size = setup.output_shape().num_elements();
  const int64_t shards = setup.runtime().pool().shards_for(walk.rows(), walk.row_nanoseconds());
  // Each shard has a filter of its own to sum into.
  setup.reserve_scratch(shards * size * size_of(setup.output_type()));
  const Kernel kernel = dispatch<float, double>(setup.output_type(), [&]<class T>(T) -> Kernel {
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
  return after_unpooling(setup, kernel, post_ops);
}

}  // namespace engine::ENGINE_ISA
