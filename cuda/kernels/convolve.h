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
    // The first channel that each of this thread's channels reads.
    Pixel source = pixel;
    for (int& channel : source.channels) channel = channel / p.group_outputs * p.group_inputs.value;
    for_each_tap(p.windows, pixel, [&](int offset, int tap) {
      ENGINE_KEEP_ROLLED
      for (int k = 0; k < p.group_inputs.value; ++k, offset += input.channel_stride) {
        const int weights = (tap * p.group_inputs.value + k) * output.channels;
        for (int i = 0; i < kAtOnce; ++i)
          sums[i] +=
              load<T>(p.input, source.element(input, offset, i)) * load<T>(p.filter, weights + pixel.channels[i]);
      }
    });
    pixel.write(p.output, output, sums);
  });
}

template <class T>
ENGINE_KERNEL(convolve_to_input, ConvolveParameters) {
  const Images &input = p.windows.input, &output = p.windows.output;
  for_each_pixel(input, [&](const Pixel& pixel) {
    T sums[kAtOnce] = {};
    // The first channel that reads each of this thread's channels, and the weight with which it does.
    Pixel reader = pixel;
    int weights[kAtOnce];
    for (int i = 0; i < kAtOnce; ++i) {
      const int in_group = take_digit(reader.channels[i], p.group_inputs);
      reader.channels[i] *= p.group_outputs.value;
      weights[i] = in_group * output.channels + reader.channels[i];
    }
    for_each_reader(p.windows, pixel, [&](int offset, int tap) {
      const int of_tap = tap * p.group_inputs.value * output.channels;
      ENGINE_KEEP_ROLLED
      for (int k = 0; k < p.group_outputs.value; ++k, offset += output.channel_stride) {
        for (int i = 0; i < kAtOnce; ++i)
          sums[i] += load<T>(p.output, reader.element(output, offset, i)) * load<T>(p.filter, of_tap + weights[i] + k);
      }
    });
    pixel.write(p.input, input, sums);
  });
}

// A strip's columns are weights, and its positions are lines of the output.
template <class T>
ENGINE_KERNEL(convolve_to_filter, ConvolveParameters) {
  const Images &input = p.windows.input, &output = p.windows.output;
  const Windows::Axis* const axes = p.windows.axes;
  for_each_strip(p.strips, [&](const Strip& strip) {
    const int weight = strip.exists ? static_cast<int>(strip.column) : 0, to_channel = weight % output.channels;
    int tap = weight / output.channels, starts[Images::kAxes];
    const int from_channel = take_digit(tap, p.group_inputs) + to_channel / p.group_outputs * p.group_inputs.value;
    for (int i = Images::kAxes - 1; i >= 0; --i) {
      starts[i] = tap % axes[i].taps * axes[i].dilation.value - axes[i].padding;
      tap /= axes[i].taps;
    }
    const Span columns(starts[2], axes[2].stride, input.sizes[2].value, output.sizes[2].value);
    T sum = 0;
    for (int64_t line = strip.begin + strip.lane; line < strip.end; line += p.strips.lanes) {
      int64_t image = line;
      int rest = static_cast<int>(take_digit(image, p.lines_per_image));
      int64_t from = image * input.image_stride + from_channel * input.channel_stride;
      int64_t to = image * output.image_stride + to_channel * output.channel_stride;
      bool is_inside = true;
      for (int i = 1; i >= 0; --i) {
        const int position = take_digit(rest, output.sizes[i]), source = starts[i] + position * axes[i].stride.value;
        is_inside &= source >= 0 && source < input.sizes[i].value;
        from += is_inside ? source * input.strides[i] : 0;
        to += position * output.strides[i];
      }
      T of_line = 0;
      for (int x = columns.begin; is_inside && x < columns.end; ++x) {
        of_line += load<T>(p.input, from + (starts[2] + x * axes[2].stride.value) * input.strides[2]) *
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
