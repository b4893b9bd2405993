// Resizing with a wide filter, which tf.image.resize uses to antialias, and for its Lanczos and Gaussian methods.
#include <numbers>

#include "engine/array.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/ops/imported/register.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

template <int kLobes>
Value lanczos(const Value& x) {
  const Value angle = x * std::numbers::pi;
  return where(x > kLobes, 0, where(x <= 1e-3, 1, kLobes * sin(angle) * sin(angle / kLobes) / square(angle)));
}

// Mitchell and Netravali's cubics, whose B and C are given in sixths.
template <int kB, int kC>
Value cubic(const Value& x) {
  constexpr double kBlur = kB / 6.0, kRing = kC / 6.0;
  const Value inner = ((12 - 9 * kBlur - 6 * kRing) * x + (12 * kBlur + 6 * kRing - 18)) * x * x + (6 - 2 * kBlur);
  const Value outer = square(x - 2) * ((2 * kBlur + 6 * kRing) - (kBlur + 6 * kRing) * x);
  return where(x >= 2, 0, where(x >= 1, outer, inner)) / 6;
}

// The weight of a pixel at a distance that is not negative.
using Filter = Value (*)(const Value&);

Filter filter_of(const NodeView& node) {
  constexpr std::pair<std::string_view, Filter> kFilters[] = {
      {"lanczos1", lanczos<1>},
      {"lanczos3", lanczos<3>},
      {"lanczos5", lanczos<5>},
      {"keyscubic", cubic<0, 3>},
      {"mitchellcubic", cubic<2, 2>},
      {"gaussian", [](const Value& x) { return where(x >= 1.5, 0, exp(-2 * square(x))); }},
      {"box", [](const Value& x) { return (sign(0.5 - x) + 1) / 2; }},
      {"triangle", [](const Value& x) { return maximum(1 - x, 0); }},
  };
  for (const auto& [name, filter] : kFilters) {
    if (name == node.attr<std::string>("kernel_type")) return filter;
  }
  fail("the kernel_type '{}' is unknown", node.attr<std::string>("kernel_type"));
}

// [to, from]: the share of each old pixel in each new one, along the height (0) or the width (1).
Value shares(const LowerContext& context, const Value& images, const Value& size, int axis) {
  const Value from = index(shape(images), {axis + 1}), to = index(size, {axis});
  const Value step = 1 / stop_gradient(index(context.input(2), {axis}));
  const Value shift = stop_gradient(index(context.input(3), {axis}));
  const Value centre = expand_dims((cast(range(to), float32) + 0.5) * step - shift * step, 1);
  const Value distance = abs(cast(range(from), float32) + 0.5 - centre);
  const Value weights = filter_of(context)(context.attr<bool>("antialias") ? distance / maximum(step, 1) : distance);
  const Value is_inside = logical_and(centre >= 0, centre <= cast(from, float32));
  return where(is_inside, divide_no_nan(weights, reduce_sum(weights, 1, {.keepdims = true})), 0);
}

Values lower_resample(const LowerContext& context) {
  const Value images = cast(context.input(0), float32);
  const Value& size = context.input(1);
  const Value rows = einsum("yh,bhwc->bywc", {shares(context, images, size, 0), images});
  return {einsum("xw,bywc->byxc", {shares(context, images, size, 1), rows})};
}

Values lower_resample_gradient(const LowerContext& context) {
  const Value& images = context.input(1);
  const Value size = slice(shape(context.input(0)), {1}, {2});
  const Value rows = einsum("xw,byxc->bywc", {shares(context, images, size, 1), context.input(0)});
  return {einsum("yh,bywc->bhwc", {shares(context, images, size, 0), rows})};
}

void resample_gradient_shape(ShapeContext& context) {
  filter_of(context);
  const Shape grads = with_rank(context.input_shape(0), 4, "the gradient");
  context.set_output(merge_shapes(context.input_shape(1), {grads[0], -1, -1, grads[3]}));
}

void resample_shape(ShapeContext& context) {
  filter_of(context);
  const Shape images = with_rank(context.input_shape(0), 4, "the images");
  const Shape size = with_rank(context.listed_shape(1), 2, "a resized image without its channels");
  for (const int pair : {2, 3}) merge_shapes(context.input_shape(pair), {2});
  context.set_output({images[0], size[0], size[1], images[3]});
}

}  // namespace

void register_resample_ops(OpRegistry& registry) {
  registry.add(differentiate_by_lowering(
      {.signature = "ScaleAndTranslate<T: number>(images: T, const size: int32, scale: float32, translation: float32) "
                    "-> (resized_images: float32)",
       .attrs = {{"kernel_type", "lanczos3"}, {"antialias", true}},
       .shape = resample_shape,
       .lower = lower_resample}));
  registry.add(differentiate_by_lowering(
      {.signature = "ScaleAndTranslateGrad<T: float32>(grads: T, original_image: T, scale: float32, "
                    "translation: float32) -> (output: T)",
       .attrs = {{"kernel_type", "lanczos3"}, {"antialias", true}},
       .shape = resample_gradient_shape,
       .lower = lower_resample_gradient}));
}

}  // namespace engine::internal
