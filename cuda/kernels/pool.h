// The kernels of max and average pooling and of their gradients.
#pragma once

#include "cuda/kernels/windows.h"

namespace engine::internal::gpu {

// A window's argmax is its first NaN, or else the first of its largest numbers. It is noted as its pixel's offset.
template <class T>
ENGINE_KERNEL(pool, PoolParameters) {
  using Result = PoolParameters::Result;
  const Images &input = p.windows.input, &output = p.windows.output;
  for_each_pixel(output, [&](const Pixel& pixel) {
    T results[kAtOnce] = {};
    if (p.result == Result::average || p.result == Result::share) {
      const int taps = for_each_tap(p.windows, pixel, [&](int offset, int) {
        if (p.result == Result::share) return;
        for (int i = 0; i < kAtOnce; ++i) results[i] += load<T>(p.input, pixel.element(input, offset, i));
      });
      for (int i = 0; i < kAtOnce; ++i) {
        if (p.result == Result::share) results[i] = load<T>(p.values, pixel.element(output, pixel.offset, i));
        results[i] /= static_cast<T>(taps);
      }
      return pixel.write(p.output, output, results);
    }
    int argmax_indices[kAtOnce];
    for (int& argmax : argmax_indices) argmax = -1;
    for_each_tap(p.windows, pixel, [&](int offset, int) {
      for (int i = 0; i < kAtOnce; ++i) {
        const T x = load<T>(p.input, pixel.element(input, offset, i));
        if (argmax_indices[i] < 0 || (!(x <= results[i]) && results[i] == results[i]))
          results[i] = x, argmax_indices[i] = offset;
      }
    });
    if (p.result == Result::argmax) return pixel.write({p.output.data, int32}, output, argmax_indices);
    if (p.result == Result::value_at_argmax) {
      for (int i = 0; i < kAtOnce; ++i) results[i] = load<T>(p.values, pixel.element(input, argmax_indices[i], i));
    }
    pixel.write(p.output, output, results);
  });
}

template <class T>
ENGINE_KERNEL(unpool, PoolParameters) {
  for_each_pixel(p.windows.input, [&](const Pixel& pixel) {
    T sums[kAtOnce] = {};
    for_each_reader(p.windows, pixel, [&](int offset, int) {
      for (int i = 0; i < kAtOnce; ++i) {
        const int64_t at = pixel.element(p.windows.output, offset, i);
        const T value = load<T>(p.values, at);
        if (p.argmax_indices == nullptr || p.argmax_indices[at] == pixel.offset) sums[i] += value;
      }
    });
    pixel.write(p.output, p.windows.input, sums);
  });
}

}  // namespace engine::internal::gpu
