// The kernels of max and average pooling and of their gradients.
#pragma once

#include "cuda/kernels/windows.h"

namespace engine::internal::gpu {

// A window's winner is its first NaN, or else the first of its largest numbers. It is noted as its pixel's offset.
template <class T>
ENGINE_KERNEL(pool, PoolParameters) {
  using Result = PoolParameters::Result;
  const Images &input = p.windows.input, &output = p.windows.output;
  for_each_pixel(output, [&](const Pixel& pixel) {
    const auto own = [&](int i) { return pixel.offset + pixel.channels[i] * output.channel_stride; };
    const auto read = [&](Buffer buffer, int64_t offset, int i) {
      return load<T>(buffer, offset + pixel.channels[i] * input.channel_stride);
    };
    T results[kAtOnce] = {};
    if (p.result == Result::average || p.result == Result::share) {
      const int64_t taps = for_each_tap(p.windows, pixel, [&](int64_t offset, int64_t) {
        if (p.result == Result::share) return;
        for (int i = 0; i < kAtOnce; ++i) results[i] += read(p.input, offset, i);
      });
      for (int i = 0; i < kAtOnce; ++i)
        results[i] = (p.result == Result::share ? load<T>(p.values, own(i)) : results[i]) / static_cast<T>(taps);
      return store_pixel(p.output, output, pixel, results);
    }
    int64_t winners[kAtOnce];
    for (int64_t& winner : winners) winner = -1;
    for_each_tap(p.windows, pixel, [&](int64_t offset, int64_t) {
      for (int i = 0; i < kAtOnce; ++i) {
        const T x = read(p.input, offset, i);
        if (winners[i] < 0 || (!(x <= results[i]) && results[i] == results[i])) results[i] = x, winners[i] = offset;
      }
    });
    if (p.result == Result::winner) return store_pixel(p.output, output, pixel, winners);
    if (p.result == Result::value_at_winner) {
      for (int i = 0; i < kAtOnce; ++i) results[i] = read(p.values, winners[i], i);
    }
    store_pixel(p.output, output, pixel, results);
  });
}

template <class T>
ENGINE_KERNEL(unpool, PoolParameters) {
  for_each_pixel(p.windows.input, [&](const Pixel& pixel) {
    T sums[kAtOnce] = {};
    for_each_reader(p.windows, pixel, [&](int64_t offset, int64_t) {
      for (int i = 0; i < kAtOnce; ++i) {
        const int64_t at = offset + pixel.channels[i] * p.windows.output.channel_stride;
        const T value = load<T>(p.values, at);
        if (p.winners == nullptr || p.winners[at] == pixel.offset) sums[i] += value;
      }
    });
    store_pixel(p.output, p.windows.input, pixel, sums);
  });
}

}  // namespace engine::internal::gpu
