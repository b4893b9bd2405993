// The kernel that resizes images, and that spreads a resized image's gradient back over the original.
#pragma once

#include "cuda/kernels/elements.h"

namespace engine::internal::gpu {

// Interpolation adds differences from the first tap, so that a flat region keeps its exact value.
template <class T, class Read>
__device__ T blend(const ResizeParameters::Axis& axis, int64_t pixel, bool interpolates, const Read& read) {
  const ResizeParameters::Tap *tap = axis.taps + axis.starts[pixel], *const end = axis.taps + axis.starts[pixel + 1];
  const T first = interpolates ? read(tap++->at * axis.stride) : 0;
  T value = first;
  ENGINE_KEEP_ROLLED
  for (; tap < end; ++tap) value += (read(tap->at * axis.stride) - first) * tap->weight;
  return value;
}

template <class T>
ENGINE_KERNEL(resize, ResizeParameters) {
  using Method = ResizeParameters::Method;
  for_each_index(p.count, [&](int64_t index) {
    int64_t image = index;
    const int64_t channel = take_digit(image, p.channels);
    const int64_t x = take_digit(image, p.columns.size), y = take_digit(image, p.rows.size);
    const int64_t first = image * p.image_stride + channel;
    if (p.method == Method::pick) {
      const int64_t source = first + p.rows.taps[y].at * p.rows.stride + p.columns.taps[x].at * p.columns.stride;
      return move_word(p.word, p.input.data, source, p.output.data, index);
    }
    const bool interpolates = p.method == Method::interpolate;
    store(p.output, index, blend<T>(p.rows, y, interpolates, [&](int64_t line) {
            return blend<T>(p.columns, x, interpolates,
                            [&](int64_t column) { return load_number<T>(p.input, first + line + column); });
          }));
  });
}

}  // namespace engine::internal::gpu
