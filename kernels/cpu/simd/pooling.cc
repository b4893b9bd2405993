// Max and average pooling and their gradients, vectorized over the channels.
#include <limits>

#include "kernels/cpu/simd/channels_last.h"
#include "kernels/cpu/simd/window_walk.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

// Independent windows hide the latency of each one's chain of operations.
template <class T>
constexpr int kPixelsAtOnce = std::floating_point<T> ? 4 : 1;

template <class T>
constexpr T kLowest = std::floating_point<T> ? -std::numeric_limits<T>::infinity() : std::numeric_limits<T>::min();

// A NaN beats every number.
template <class T>
Packet<T> larger(Packet<T> a, Packet<T> b) {
  if constexpr (std::floating_point<T>) {
    return packets::pmax<Eigen::PropagateNaN>(a, b);
  } else {
    return a < b ? b : a;
  }
}

// Calls `work(p, at, is_largest)` for each tap of each pixel p, with a mask of the channels where no tap is larger.
template <int kPixels, class T, class Work>
void for_each_contender(const WindowWalk& walk, const Span& block, Lanes<T> lanes, const T* input, const Work& work) {
  const int64_t step = walk.pixel_step();
  Packet<T> largest[kPixels];
  unrolled<kPixels>([&](int p) { largest[p] = splat(kLowest<T>); });
  walk.for_each_tap(block, [&](int64_t at, int64_t) {
    unrolled<kPixels>([&](int p) {
      walk.prefetch_next_row(input + at + p * step);
      largest[p] = larger<T>(largest[p], lanes.load(input + at + p * step));
    });
  });
  walk.for_each_tap(block, [&](int64_t at, int64_t) {
    unrolled<kPixels>([&](int p) {
      const Packet<T> x = lanes.load(input + at + p * step);
      work(p, at + p * step, packets::por(packets::pcmp_eq(x, largest[p]), packets::pisnan(x)));
    });
  });
}

template <class T, bool kAverages>
void pool_windows(const WindowWalk& walk, const KernelCall& call) {
  const T* input = call.input<T>(0);
  T* output = call.output<T>();
  const int64_t step = walk.pixel_step(), channels = walk.channels();
  walk.gather(call.pool(), [&](int64_t begin, int64_t end) {
    walk.for_each_block<T, kPixelsAtOnce<T>>(begin, end, [=, &walk]<int kPixels>(const Span& block, Lanes<T> lanes) {
      Packet<T> results[kPixels];
      unrolled<kPixels>([&](int p) { results[p] = splat(kAverages ? T{0} : kLowest<T>); });
      walk.for_each_tap(block, [&](int64_t at, int64_t) {
        unrolled<kPixels>([&](int p) {
          const Packet<T> x = lanes.load(input + at + p * step);
          results[p] = kAverages ? results[p] + x : larger<T>(results[p], x);
        });
      });
      unrolled<kPixels>([&](int p) {
        if constexpr (kAverages) results[p] = packets::pdiv(results[p], splat(static_cast<T>(block.tap_count())));
        lanes.store(output + block.output + p * channels, results[p]);
      });
    });
  });
}

template <class T>
void spread_averages(const WindowWalk& walk, const KernelCall& call) {
  const T* grad = call.input<T>(1);
  T* result = call.output<T>();
  walk.scatter(result, call.pool(), [&](int64_t begin, int64_t end) {
    walk.for_each_block<T, 1>(begin, end, [=, &walk]<int>(const Span& block, Lanes<T> lanes) {
      const Packet<T> share = packets::pdiv(lanes.load(grad + block.output), splat(static_cast<T>(block.tap_count())));
      walk.for_each_tap(block, [&](int64_t at, int64_t) { lanes.add_to(result + at, share); });
    });
  });
}

template <class T>
void scatter_to_argmax(const WindowWalk& walk, const KernelCall& call) {
  const T *input = call.input<T>(0), *grad = call.input<T>(2);
  T* result = call.output<T>();
  walk.scatter(result, call.pool(), [&](int64_t begin, int64_t end) {
    walk.for_each_block<T, kPixelsAtOnce<T>>(begin, end, [=, &walk]<int kPixels>(const Span& block, Lanes<T> lanes) {
      Packet<T> unclaimed[kPixels];
      unrolled<kPixels>([&](int p) { unclaimed[p] = lanes.load(grad + block.output + p * walk.channels()); });
      for_each_contender<kPixels>(walk, block, lanes, input, [&](int p, int64_t at, Packet<T> is_largest) {
        lanes.add_to(result + at, packets::pand(unclaimed[p], is_largest));
        unclaimed[p] = packets::pandnot(unclaimed[p], is_largest);
      });
    });
  });
}

template <class T>
void gather_from_argmax(const WindowWalk& walk, const KernelCall& call) {
  const T *input = call.input<T>(0), *grad = call.input<T>(2);
  T* result = call.output<T>();
  walk.gather(call.pool(), [&](int64_t begin, int64_t end) {
    walk.for_each_block<T, 1>(begin, end, [=, &walk]<int>(const Span& block, Lanes<T> lanes) {
      Packet<T> picked = splat(T{0}), is_decided = splat(T{0});
      for_each_contender<1>(walk, block, lanes, input, [&](int, int64_t at, Packet<T> is_largest) {
        picked = packets::pselect(packets::pandnot(is_largest, is_decided), lanes.load(grad + at), picked);
        is_decided = packets::por(is_decided, is_largest);
      });
      lanes.store(result + block.output, picked);
    });
  });
}

// `images` are the inputs that `run` reads, and `unpooled` is the shape that the windows slide over.
Kernel pooling_kernel(KernelSetup& setup, const Shape& unpooled, std::initializer_list<int> images,
                      void (*run)(const WindowWalk&, const KernelCall&)) {
  const Window window = pooling_window(setup, unpooled);
  const Kernel kernel = [walk = WindowWalk(window), run](const KernelCall& call) { run(walk, call); };
  return window.channels_first ? through_channels_last(setup, kernel, images, true) : kernel;
}

Kernel max_pool(KernelSetup& setup) {
  return pooling_kernel(setup, setup.input_shape(0), {0},
                        dispatch_wide(setup.output_type(), []<class T>(T) { return &pool_windows<T, false>; }));
}

Kernel max_pool_grad(KernelSetup& setup) {
  return pooling_kernel(setup, setup.input_shape(0), {0, 2},
                        setup.output_type() == float32 ? scatter_to_argmax<float> : scatter_to_argmax<double>);
}

Kernel max_pool_grad_grad(KernelSetup& setup) {
  return pooling_kernel(setup, setup.input_shape(0), {0, 2},
                        setup.output_type() == float32 ? gather_from_argmax<float> : gather_from_argmax<double>);
}

Kernel avg_pool(KernelSetup& setup) {
  return pooling_kernel(setup, setup.input_shape(0), {0},
                        setup.output_type() == float32 ? pool_windows<float, true> : pool_windows<double, true>);
}

Kernel avg_pool_grad(KernelSetup& setup) {
  return pooling_kernel(setup, setup.output_shape(), {1},
                        setup.output_type() == float32 ? spread_averages<float> : spread_averages<double>);
}

}  // namespace

void register_pooling_kernels(KernelTable& table) {
  table.add({.op = "MaxPool", .types = kWideNumbers, .prepare = max_pool});
  table.add({.op = "MaxPool3D", .types = kWideNumbers, .prepare = max_pool});
  table.add({.op = "MaxPoolGrad", .types = kWideFloats, .prepare = max_pool_grad});
  table.add({.op = "MaxPool3DGrad", .types = kWideFloats, .prepare = max_pool_grad});
  table.add({.op = "MaxPoolGradGrad", .types = kWideFloats, .prepare = max_pool_grad_grad});
  table.add({.op = "MaxPool3DGradGrad", .types = kWideFloats, .prepare = max_pool_grad_grad});
  table.add({.op = "AvgPool", .types = kWideFloats, .prepare = avg_pool});
  table.add({.op = "AvgPool3D", .types = kWideFloats, .prepare = avg_pool});
  table.add({.op = "AvgPoolGrad", .types = kWideFloats, .prepare = avg_pool_grad});
  table.add({.op = "AvgPool3DGrad", .types = kWideFloats, .prepare = avg_pool_grad});
}

}  // namespace engine::ENGINE_ISA
