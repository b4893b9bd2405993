// Image files in memory. An image is a uint8 tensor of shape [height, width, channels].
#pragma once

#include <string>

#include "engine/tensor.h"

namespace engine::internal {

// The channels are grey, grey and alpha, RGB or RGBA.
std::string encode_png(const Tensor& image);

// A looping animation of [frames, height, width, channels], with 1, 3 or 4 channels; alpha is dropped. A frame of up to
// 256 colours is exact.
std::string encode_gif(const Tensor& frames, float frames_per_second);

}  // namespace engine::internal
