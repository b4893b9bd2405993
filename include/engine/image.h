// Resizing images.
#pragma once

#include <string>

#include "engine/operand.h"

namespace engine::image {

/// How `resize` computes the pixels between the given ones.
enum class ResizeMethod { bilinear, nearest, bicubic };

/// How the pixels of the two images are laid over each other.
enum class PixelAlignment {
  half_pixel_centers,  ///< The outer edges coincide, as in TensorFlow 2 and most image libraries.
  align_corners,       ///< The centres of the corner pixels coincide.
  top_left,            ///< The centres of the first pixels coincide, as by default in TensorFlow 1.
};

/// The options of `resize`.
struct ResizeOptions {
  ResizeMethod method = ResizeMethod::bilinear;
  PixelAlignment alignment = PixelAlignment::half_pixel_centers;
  std::string name = {};
};

/// Resizes an HWC image or an NHWC batch to `size`, which is {height, width}, without antialiasing. The result is
/// float32, save that `nearest` keeps the type.
Value resize(const Operand& images, const Operand& size, const ResizeOptions& options = {});

}  // namespace engine::image
