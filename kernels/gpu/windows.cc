// From the sizes of a window and its images to strides and divisors.
#include "kernels/gpu/windows.h"

#include "kernels/gpu/work.h"

namespace engine::internal::gpu {
namespace {

Images images_of(const Window& window, int64_t channels, int64_t WindowAxis::* size) {
  Images images = {.channels_first = window.channels_first,
                   .channels = channels,
                   .channel_groups = divisor(divide_up(channels, kAtOnce))};
  int64_t pixels = 1;
  for (int axis = Images::kAxes - 1; axis >= 0; --axis) {
    images.sizes[axis] = divisor(window.axes[axis].*size);
    images.strides[axis] = window.channels_first ? pixels : pixels * channels;
    pixels *= window.axes[axis].*size;
  }
  images.channel_stride = window.channels_first ? pixels : 1;
  images.image_stride = pixels * channels;
  images.tasks = window.batch * pixels * images.channel_groups.value;
  return images;
}

}  // namespace

Windows windows_of(const Window& window) {
  Windows windows = {images_of(window, window.input_channels, &WindowAxis::input),
                     images_of(window, window.output_channels, &WindowAxis::output)};
  for (int i = 0; i < Images::kAxes; ++i) {
    const WindowAxis& axis = window.axes[i];
    windows.axes[i] = {axis.taps, axis.padding, divisor(axis.stride), divisor(axis.dilation)};
  }
  return windows;
}

}  // namespace engine::internal::gpu
