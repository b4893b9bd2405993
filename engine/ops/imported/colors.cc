// Hue, saturation and contrast of images, whose last axis is red, green and blue.
#include "engine/array.h"
#include "engine/math.h"
#include "engine/ops/imported/register.h"
#include "engine/ops/precision.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

// Each keeps a last axis of 1. The hue is in turns.
struct Hsv {
  Value hue, saturation, value;
};

Hsv to_hsv(const Value& images) {
  const Values rgb = split(images, 3, -1);
  const Value most = maximum(maximum(rgb[0], rgb[1]), rgb[2]), spread = most - minimum(minimum(rgb[0], rgb[1]), rgb[2]);
  const auto lean = [&](int toward, int away) { return divide_no_nan(rgb[toward] - rgb[away], spread); };
  const Value sixths =
      where(equal(rgb[0], most), lean(1, 2), where(equal(rgb[1], most), lean(2, 0) + 2, lean(0, 1) + 4));
  return {where(sixths < 0, sixths + 6, sixths) / 6, where(most > 0, divide_no_nan(spread, most), 0), most};
}

// How much of each primary is missing from the pure colour of that hue.
Value shortfall(const Value& hue) {
  const Value sixths = hue * 6;
  return clip_by_value(concat({2 - abs(sixths - 3), abs(sixths - 2) - 1, abs(sixths - 4) - 1}, -1), 0, 1);
}

Value to_rgb(const Hsv& colour) { return colour.value * (1 - colour.saturation * shortfall(colour.hue)); }

Values lower_rgb_to_hsv(const LowerContext& context) {
  const Hsv colour = to_hsv(context.input());
  return {concat({colour.hue, colour.saturation, colour.value}, -1)};
}

Values lower_hsv_to_rgb(const LowerContext& context) {
  const Values parts = split(context.input(), 3, -1);
  return {to_rgb({parts[0], parts[1], parts[2]})};
}

Value amount(const LowerContext& context) { return cast(context.input(1), context.input_type(0)); }

// It keeps the largest and the smallest primary, so negative pixels work too.
Values lower_hue(const LowerContext& context) {
  const Hsv colour = to_hsv(context.input());
  const Value spread = colour.value - reduce_min(context.input(), -1, {.keepdims = true});
  const Value turned = colour.hue + amount(context);
  return {colour.value - spread * shortfall(turned - floor(turned))};
}

Values lower_saturation(const LowerContext& context) {
  const Hsv colour = to_hsv(context.input());
  return {to_rgb({colour.hue, clip_by_value(colour.saturation * amount(context), 0, 1), colour.value})};
}

Values lower_contrast(const LowerContext& context) {
  const Value mean = reduce_mean(context.input(), {-3, -2}, {.keepdims = true});
  return {(context.input() - mean) * amount(context) + mean};
}

void adjusted_shape(ShapeContext& context) {
  if (context.input_count() > 1) {
    require_min_rank(context.input_shape(0), 3, "the images");
    with_rank(context.input_shape(1), 0, "the amount");
  }
  same_shape(context);
}

void colour_shape(ShapeContext& context) {
  merge_dims(context.input_shape(0)[-1], 3, "the channels of the images and of a colour");
  adjusted_shape(context);
}

}  // namespace

void register_color_ops(OpRegistry& registry) {
  const auto add = [&](std::string_view name, std::string_view amount, ShapeRule shape, Lowering lower) {
    registry.add(computed_in_float32(
        differentiate_by_lowering({.signature = text("{}<T: float>(images: T{}) -> (output: T)", name, amount),
                                   .shape = std::move(shape),
                                   .lower = std::move(lower)})));
  };
  add("RGBToHSV", "", colour_shape, lower_rgb_to_hsv);
  add("HSVToRGB", "", colour_shape, lower_hsv_to_rgb);
  add("AdjustHue", ", delta: float32", colour_shape, lower_hue);
  add("AdjustSaturation", ", scale: float32", colour_shape, lower_saturation);
  add("AdjustContrastv2", ", contrast_factor: float32", adjusted_shape, lower_contrast);
}

}  // namespace engine::internal
