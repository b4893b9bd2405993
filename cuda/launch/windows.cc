// From the sizes of a window and its images to strides and divisors.
#include "cuda/launch/windows.h"

#include <algorithm>

#include "cuda/launch/work.h"

namespace engine::internal::gpu {
namespace {

Images images_of(const Window& window, int64_t channels, int64_t WindowAxis::* size) {
  Images images = {.channels_first = window.channels_first,
                   .channels = static_cast<int>(channels),
                   .channel_groups = short_divisor(divide_up(channels, kAtOnce))};
  int pixels = 1;
  for (int axis = Images::kAxes - 1; axis >= 0; --axis) {
    images.sizes[axis] = short_divisor(window.axes[axis].*size);
    images.strides[axis] = window.channels_first ? pixels : pixels * images.channels;
    pixels *= images.sizes[axis].value;
  }
  images.channel_stride = window.channels_first ? pixels : 1;
  images.image_stride = pixels * images.channels;
  images.tasks_per_image = divisor(int64_t{pixels} * images.channel_groups.value);
  images.tasks = window.batch * images.tasks_per_image.value;
  return images;
}

}  // namespace

bool fits_kernels(const Window& window) {
  // In double, which cannot overflow. An empty axis must not hide the others.
  const auto real = [](int64_t size) { return static_cast<double>(std::max<int64_t>(size, 1)); };
  double input = real(window.input_channels + kAtOnce), output = real(window.output_channels + kAtOnce), taps = 1,
         reach = 0;
  for (const WindowAxis& axis : window.axes) {
    input *= real(axis.input);
    output *= real(axis.output);
    taps *= real(axis.taps);
    reach = std::max(reach, real(axis.input + axis.padding) + real(axis.output + 1) * real(axis.stride) +
                                real(axis.taps + 1) * real(axis.dilation));
  }
  return std::max({input, output, reach, taps}) <= INT32_MAX;
}

Windows windows_of(const Window& window) {
  Windows windows = {images_of(window, window.input_channels, &WindowAxis::input),
                     images_of(window, window.output_channels, &WindowAxis::output)};
  for (int i = 0; i < Images::kAxes; ++i) {
    const WindowAxis& axis = window.axes[i];
    windows.axes[i] = {static_cast<int>(axis.taps), static_cast<int>(axis.padding), short_divisor(axis.stride),
                       short_divisor(axis.dilation)};
  }
  return windows;
}

}  // namespace engine::internal::gpu
