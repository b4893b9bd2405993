// Projective transforms of images, with which Keras's augmentation layers rotate, shift and zoom.
#include "engine/array.h"
#include "engine/math.h"
#include "engine/ops/imported/register.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

void warp_shape(ShapeContext& context) {
  const auto &interpolation = context.attr<std::string>("interpolation"),
             &mode = context.attr<std::string>("fill_mode");
  require(interpolation == "NEAREST" || interpolation == "BILINEAR", "the interpolation '{}' is unknown",
          interpolation);
  require(mode == "CONSTANT" || mode == "REFLECT" || mode == "WRAP" || mode == "NEAREST",
          "the fill_mode '{}' is unknown", mode);
  const Shape images = with_rank(context.input_shape(0), 4, "the images");
  const Shape transforms = with_rank(context.input_shape(1), 2, "the transforms");
  require(dims_agree(transforms[1], 8) && (transforms[0] == 1 || dims_agree(transforms[0], images[0])),
          "the transforms must be 8 numbers for each image, or for all, not of shape {}", transforms);
  if (context.input_count() > 3) with_rank(context.input_shape(3), 0, "the fill value");
  const Shape size = with_rank(context.listed_shape(2), 2, "a new image without its channels");
  context.set_output({images[0], size[0], size[1], images[3]});
}

// Where a coordinate outside the image takes its colour from.
Value bring_inside(const Value& place, const Value& length, const std::string& mode) {
  if (mode == "CONSTANT") return place;
  const Value last = length - 1;
  Value moved = place;
  if (mode == "REFLECT") {
    const Value phase = floormod(place, 2 * length);
    moved = where(phase < length, phase, 2 * length - phase - 1);
  } else if (mode == "WRAP") {  // TensorFlow counts the turns in `last`, but moves by `length`.
    const Value turns = floor(abs(place) / maximum(last, 1));
    moved = where(place < 0, place + length * (turns + 1), where(place > last, place - length * turns, place));
  }
  return minimum(maximum(moved, 0), last);
}

Values lower_warp(const LowerContext& context) {
  const DType real = context.input_type(0) == float64 ? float64 : float32;
  const Values dims = unstack(shape(context.input(0)), 0, {.num = 4}), size = unstack(context.input(2), 0, {.num = 2});
  const Value height = cast(dims[1], float32), width = cast(dims[2], float32);
  const Values t = unstack(reshape(context.input(1), {-1, 8, 1, 1}), 1, {.num = 8});
  const Value column = cast(range(size[1]), float32), row = expand_dims(cast(range(size[0]), float32), 1);
  const Value depth = t[6] * column + t[7] * row + 1;
  const auto& mode = context.attr<std::string>("fill_mode");
  const Value x = bring_inside(divide_no_nan(t[0] * column + t[1] * row + t[2], depth), width, mode);
  const Value y = bring_inside(divide_no_nan(t[3] * column + t[4] * row + t[5], depth), height, mode);

  const Value fill = context.input_count() > 3 ? cast(context.input(3), real) : cast(scalar_like(depth, 0), real);
  const Value image = reshape(range(dims[0]), {-1, 1, 1});
  const auto pixel = [&](const Value& at_y, const Value& at_x) {
    const Value inside = logical_and(logical_and(at_y >= 0, at_y < height), logical_and(at_x >= 0, at_x < width));
    const auto number = [&](const Value& place) { return cast(where(inside, place, 0), int32); };
    const Value pixels = reshape(context.input(0), {dims[0] * dims[1] * dims[2], dims[3]});
    const Value found = gather(pixels, (image * dims[1] + number(at_y)) * dims[2] + number(at_x));
    return where(expand_dims(logical_and(inside, not_equal(depth, 0)), 3), cast(found, real), fill);
  };
  if (context.attr<std::string>("interpolation") == "NEAREST") {
    const auto nearest = [](const Value& place) { return sign(place) * floor(abs(place) + 0.5); };
    return {cast(pixel(nearest(y), nearest(x)), context.input_type(0))};
  }
  const auto blend = [&](const Value& place, const auto& sample) {
    const Value below = floor(place), share = expand_dims(cast(place - below, real), 3);
    return (1 - share) * sample(below) + share * sample(below + 1);
  };
  const auto along = [&](const Value& at_y) { return blend(x, [&](const Value& at_x) { return pixel(at_y, at_x); }); };
  return {cast(blend(y, along), context.input_type(0))};
}

}  // namespace

void register_warp_ops(OpRegistry& registry) {
  for (const int version : {2, 3}) {
    registry.add(differentiate_by_lowering(
        {.signature = text("ImageProjectiveTransformV{}<dtype: number>(images: dtype, transforms: float32, "
                           "const output_shape: int32{}) -> (transformed_images: dtype)",
                           version, version == 3 ? ", fill_value: float32" : ""),
         .attrs = {{"interpolation", Attr()}, {"fill_mode", "CONSTANT"}},
         .shape = warp_shape,
         .lower = lower_warp}));
  }
}

}  // namespace engine::internal
