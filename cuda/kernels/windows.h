// Walking over the windows of pooling and convolution, from either end. Each element of a result is computed by one
// thread, so gradients need no atomics. Offsets count from the start of an image.
#pragma once

#include "cuda/kernels/elements.h"

namespace engine::internal::gpu {

// One thread's channels of a pixel. Those past the last channel repeat the first, and are not written.
struct Pixel {
  int64_t image;
  int at[Images::kAxes];
  int offset;  // Of channel 0.
  int channels[kAtOnce];

  // Where this thread's channel i of the pixel at `other_offset` is, in the same image of `images`.
  __device__ int64_t element(const Images& images, int other_offset, int i) const {
    return image * images.image_stride + (other_offset + channels[i] * images.channel_stride);
  }

  template <class T>
  __device__ void write(Buffer buffer, const Images& images, const T* values) const {
    for (int i = 0; i < kAtOnce; ++i) {
      if (i == 0 || channels[i] != channels[0]) store(buffer, element(images, offset, i), values[i]);
    }
  }
};

template <class Work>
__device__ void for_each_pixel(const Images& images, const Work& work) {
  for_each_index(images.tasks, [&](int64_t task) {
    Pixel pixel = {task};
    int rest = static_cast<int>(take_digit(pixel.image, images.tasks_per_image));
    int first = images.channels_first ? 0 : take_digit(rest, images.channel_groups);
    for (int axis = Images::kAxes - 1; axis >= 0; --axis) {
      pixel.at[axis] = take_digit(rest, images.sizes[axis]);
      pixel.offset += pixel.at[axis] * images.strides[axis];
    }
    if (images.channels_first) first = rest;
    for (int i = 0; i < kAtOnce; ++i) {
      const int channel = first + i * images.channel_groups.value;
      pixel.channels[i] = channel < images.channels ? channel : first;
    }
    work(pixel);
  });
}

// The steps i for which start + i * step is in [0, size), of those in [0, count).
struct Span {
  int begin, end;

  __device__ Span(int start, const ShortDivisor& step, int size, int count)
      : begin(start >= 0 ? 0 : (step.value - 1 - start) / step),
        end(start >= size ? 0 : least(count, (size - start + step.value - 1) / step)) {}
};

// Calls `work(offset, tap)` for each pixel of the input in the window of an output pixel, and gives their number.
template <class Work>
__device__ int for_each_tap(const Windows& windows, const Pixel& pixel, const Work& work) {
  const auto start = [&](int i) { return pixel.at[i] * windows.axes[i].stride.value - windows.axes[i].padding; };
  const auto span = [&](int i) {
    return Span(start(i), windows.axes[i].dilation, windows.input.sizes[i].value, windows.axes[i].taps);
  };
  const auto offset = [&](int i, int tap) {
    return (start(i) + tap * windows.axes[i].dilation.value) * windows.input.strides[i];
  };
  const Span deep = span(0), high = span(1), wide = span(2);
  ENGINE_KEEP_ROLLED
  for (int z = deep.begin; z < deep.end; ++z) {
    ENGINE_KEEP_ROLLED
    for (int y = high.begin; y < high.end; ++y) {
      const int line = offset(0, z) + offset(1, y), first_tap = (z * windows.axes[1].taps + y) * windows.axes[2].taps;
      ENGINE_KEEP_ROLLED
      for (int x = wide.begin; x < wide.end; ++x) work(line + offset(2, x), first_tap + x);
    }
  }
  return (deep.end - deep.begin) * (high.end - high.begin) * (wide.end - wide.begin);
}

// Calls `work(offset, tap)` for each position along one axis of the output whose window has the input pixel as a tap.
template <class Work>
__device__ void for_each_reader_along(const Windows& windows, int i, const Pixel& pixel, const Work& work) {
  const Windows::Axis& axis = windows.axes[i];
  const int place = pixel.at[i] + axis.padding, reach = (axis.taps - 1) * axis.dilation.value;
  const Span readers(reach - place, axis.stride, reach + 1, windows.output.sizes[i].value);
  ENGINE_KEEP_ROLLED
  for (int reader = readers.begin; reader < readers.end; ++reader) {
    int tap = place - reader * axis.stride.value;
    if (take_digit(tap, axis.dilation) == 0) work(reader * windows.output.strides[i], tap);
  }
}

// The same over all axes.
template <class Work>
__device__ void for_each_reader(const Windows& windows, const Pixel& pixel, const Work& work) {
  for_each_reader_along(windows, 0, pixel, [&](int plane, int z) {
    for_each_reader_along(windows, 1, pixel, [&](int line, int y) {
      for_each_reader_along(windows, 2, pixel, [&](int column, int x) {
        work(plane + line + column, (z * windows.axes[1].taps + y) * windows.axes[2].taps + x);
      });
    });
  });
}

}  // namespace engine::internal::gpu
