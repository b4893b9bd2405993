// Cropping and flipping. `images` is one HWC image or an NHWC batch, of any type; gradients flow to it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "engine/operand.h"

namespace engine::image {

/// Mirrors the columns.
Value flip_left_right(const Operand& images, std::string_view name = {});
/// Mirrors the rows.
Value flip_up_down(const Operand& images, std::string_view name = {});

/// The box with that top left corner and size. It must lie inside the images.
Value crop_to_bounding_box(const Operand& images, const Operand& offset_height, const Operand& offset_width,
                           const Operand& target_height, const Operand& target_width, std::string_view name = {});
/// The middle of the images: at least `central_fraction` of their height and of their width, between equal margins.
Value central_crop(const Operand& images, double central_fraction, std::string_view name = {});

/// The options of the random crops and flips.
struct RandomOptions {
  /// The op's own seed, as for `random_uniform`. Ops with one seed choose alike, as for an image and its mask.
  std::optional<int64_t> seed = {};
  std::string name = {};
};

/// Each image is flipped or not, with equal chances.
Value random_flip_left_right(const Operand& images, const RandomOptions& options = {});
Value random_flip_up_down(const Operand& images, const RandomOptions& options = {});

/// A block of `size` from anywhere in `value`, such as {224, 224, 3} from an image. -1 keeps a whole axis. A batch is
/// cut in one place.
Value random_crop(const Operand& value, const Operand& size, const RandomOptions& options = {});

}  // namespace engine::image
