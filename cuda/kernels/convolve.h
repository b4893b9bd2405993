// Convolutions and products by their definitions: depthwise ones, those of integers, and those that cuDNN refuses.
#pragma once

#include "cuda/kernels/strips.h"
#include "cuda/kernels/windows.h"

namespace engine::internal::gpu {

template <class T>
ENGINE_KERNEL(convolve, ConvolveParameters) {
  const Images &input = p.windows.input, &output = p.windows.output;
  for_each_pixel(output, [&](const Pixel& pixel) {
    T sums[kAtOnce] = {};
    int64_t groups[kAtOnce];
    for (int i = 0; i < kAtOnce; ++i)
      groups[i] = pixel.channels[i] / p.group_outputs * p.group_inputs.value * input.channel_stride;
    for_each_tap(p.windows, pixel, [&](int64_t offset, int64_t tap) {
      ENGINE_KEEP_ROLLED
      for (int64_t k = 0; k < p.group_inputs.value; ++k, offset += input.channel_stride) {
        const int64_t weights = (tap * p.group_inputs.value + k) * output.channels;
        for (int i = 0; i < kAtOnce; ++i)
          sums[i] += load<T>(p.input, offset + groups[i]) * load<T>(p.filter, weights + pixel.channels[i]);
      }
    });
    store_pixel(p.output, output, pixel, sums);
  });
}

template <class T>
ENGINE_KERNEL(convolve_to_input, ConvolveParameters) {
  const Images &input = p.windows.input, &output = p.windows.output;
  for_each_pixel(input, [&](const Pixel& pixel) {
    T sums[kAtOnce] = {};
    int64_t groups[kAtOnce], weights[kAtOnce];
    for (int i = 0; i < kAtOnce; ++i) {
      int64_t group = pixel.channels[i];
      weights[i] = take_digit(group, p.group_inputs) * output.channels;
      weights[i] += group * p.group_outputs.value;
      groups[i] = group * p.group_outputs.value * output.channel_stride;
    }
    for_each_reader(p.windows, pixel, [&](int64_t offset, int64_t tap) {
      const int64_t of_tap = tap * p.group_inputs.value * output.channels;
      ENGINE_KEEP_ROLLED
      for (int64_t k = 0; k < p.group_outputs.value; ++k, offset += output.channel_stride) {
        for (int i = 0; i < kAtOnce; ++i)
          sums[i] += load<T>(p.output, offset + groups[i]) * load<T>(p.filter, of_tap + weights[i] + k);
      }
    });
    store_pixel(p.input, input, pixel, sums);
  });
}

// A strip's columns are weights, and its positions are lines of the output.
template <class T>
ENGINE_KERNEL(convolve_to_filter, ConvolveParameters) {
  const Images &input = p.windows.input, &output = p.windows.output;
  const Windows::Axis* const axes = p.windows.axes;
  for_each_strip(p.strips, [&](const Strip& strip) {
    const int64_t to_channel = strip.column % output.channels;
    int64_t tap = strip.column / output.channels, starts[Images::kAxes];
    const int64_t from_channel = take_digit(tap, p.group_inputs) + to_channel / p.group_outputs * p.group_inputs.value;
    for (int i = Images::kAxes - 1; i >= 0; --i) {
      starts[i] = tap % axes[i].taps * axes[i].dilation.value - axes[i].padding;
      tap /= axes[i].taps;
    }
    const Span columns(starts[2], axes[2].stride, input.sizes[2].value, output.sizes[2].value);
    T sum = 0;
    for (int64_t line = strip.begin + strip.lane; line < strip.end; line += p.strips.lanes) {
      int64_t image = line, from = from_channel * input.channel_stride, to = to_channel * output.channel_stride;
      bool is_inside = true;
      for (int i = 1; i >= 0; --i) {
        const int64_t position = take_digit(image, output.sizes[i]),
                      source = starts[i] + position * axes[i].stride.value;
        is_inside &= source >= 0 && source < input.sizes[i].value;
        from += source * input.strides[i];
        to += position * output.strides[i];
      }
      from += image * input.image_stride + starts[2] * input.strides[2];
      to += image * output.image_stride;
      T of_line = 0;
      for (int64_t x = columns.begin; is_inside && x < columns.end; ++x) {
        of_line += load<T>(p.input, from + x * axes[2].stride.value * input.strides[2]) *
                   load<T>(p.output, to + x * output.strides[2]);
      }
      sum += of_line;
    }
    sum = strip.combine_lanes(sum, scalar::Add());
    if (strip.leads()) store(p.filter, strip.result(strip.part), sum);
  });
}

ENGINE_KERNEL(multiply_integers, MultiplyParameters) {
  for_each_index(p.count, [&](int64_t index) {
    int64_t matrix = index;
    const int64_t column = take_digit(matrix, p.n), row = take_digit(matrix, p.m);
    const auto read = [&](const MultiplyParameters::Factor& factor, int64_t outer, int64_t depth) {
      return load<uint64_t>(factor.buffer,
                            matrix * factor.batch_stride + outer * factor.outer_stride + depth * factor.depth_stride);
    };
    uint64_t sum = 0;
    ENGINE_KEEP_ROLLED
    for (int64_t depth = 0; depth < p.depth; ++depth) sum += read(p.a, row, depth) * read(p.b, column, depth);
    store(p.output, index, sum);
  });
}

}  // namespace engine::internal::gpu
