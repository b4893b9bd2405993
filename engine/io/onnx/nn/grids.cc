// Spatial transformers: making a grid of places from -1 to 1, and sampling images on one.
#include <algorithm>

#include "engine/io/onnx/nn/families.h"
#include "engine/io/onnx/nn/interpolation.h"
#include "engine/io/onnx/nn/sliding.h"
#include "engine/math.h"
#include "engine/ops/precision.h"

namespace engine::internal::onnx {
namespace {

// Folds places back and forth into the image, whose edges are its outer pixels' centres or their outer sides.
Value reflected(const Value& places, const Value& length, bool aligns_corners) {
  const double edge = aligns_corners ? 0 : -0.5;
  const Value span = aligns_corners ? maximum(length - 1, 1) : length;
  return edge + span - abs((places - edge) % (2 * span) - span);
}

Outputs grid_sample(NodeContext& node) {
  const std::string mode = node.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string padding = node.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool aligns_corners = node.flag("align_corners");
  const int rank = node.input(0).shape().has_rank() ? node.rank(0) : node.rank(1);
  require(rank >= 3, "the input needs a batch, channels and a spatial axis, but has rank {}", rank);
  if (rank > 7) node.refuse("more than five spatial axes");
  const Value x = to_channels_last(node.input(0), rank);
  const Value images = is_floating(x.dtype()) ? widened(x) : cast(x, float64);
  Shape grid_shape = Shape::unknown(rank);
  grid_shape.set(0, x.shape()[0]);
  const Value grid = fitted(widened(node.input(1)), grid_shape);
  // The last spatial axis comes first.
  const Values coordinates = unstack(grid, -1, {.num = rank - 2});
  std::vector<AxisTaps> taps;
  for (int axis = 1; axis < rank - 1; ++axis) {
    const Length pixels = length_of(images, axis);
    const Value length = pixels.as(grid.dtype()), shifted = coordinates[rank - 2 - axis] + 1;
    Value places = aligns_corners ? shifted / 2 * (length - 1) : (shifted * length - 1) / 2;
    if (padding == "reflection") places = reflected(places, length, aligns_corners);
    if (padding == "border" && !mode.ends_with("cubic")) places = clip_by_value(places, 0, length - 1);
    AxisTaps along;
    if (mode == "nearest") {
      along.places = expand_dims(stop_gradient(round(places)), -1);
      along.weights = ones_like(along.places);
    } else {
      along = mode.ends_with("cubic") ? cubic_taps(places, -0.75) : linear_taps(places);
      if (padding == "reflection") along.places = reflected(along.places, length, aligns_corners);
    }
    taps.push_back(padding == "zeros" ? without_outside(along, pixels) : along);
  }
  const Value numbers = followed_by_ones(positions(length_of(images, 0)), rank - 2);
  return to_channels_first(cast(reduce_sum(weighted_pixels(images, numbers, taps), -2), x.dtype()), rank);
}

Outputs affine_grid(NodeContext& node) {
  const Value theta = fitted(widened(node.input(0)), Shape::unknown(3));
  const int64_t count = theta.shape()[1] >= 0 ? theta.shape()[1] : node.input(1).shape()[0] - 2;
  if (count != 2 && count != 3) node.refuse("a grid that is not known to have two or three axes");
  const int axes = static_cast<int>(count);
  const Lengths size = lengths_input(node, 1, axes + 2);
  const bool aligns_corners = node.flag("align_corners");
  // Each is [batch, 1..., axes]. The last is the shift, and the others go with the spatial axes from the last back.
  const Values columns = unstack(reshape(theta, listed({{size[0]}, Lengths(axes, 1), {axes, axes + 1}})), -1);
  Value grid = columns[axes];
  for (int i = 0; i < axes; ++i) {
    const Length& length = size[axes + 1 - i];
    const Value steps = (2 * positions(length, theta.dtype()) - (length - 1).as(theta.dtype())) /
                        (aligns_corners ? larger(length - 1, 1) : length).as(theta.dtype());
    grid = grid + columns[i] * followed_by_ones(steps, i + 1);
  }
  return cast(grid, node.input(0).dtype());
}

}  // namespace

void register_grid_converters(ConverterTable& table) {
  table.add("GridSample", grid_sample);
  table.add("AffineGrid", affine_grid);
}

}  // namespace engine::internal::onnx
