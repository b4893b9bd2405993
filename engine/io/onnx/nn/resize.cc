// Resize and Upsample: the image ops where they sample alike, and otherwise one weighted gather for each axis.
#include <algorithm>
#include <cmath>

#include "engine/control_flow.h"
#include "engine/image.h"
#include "engine/io/onnx/nn/families.h"
#include "engine/io/onnx/nn/interpolation.h"
#include "engine/io/onnx/nn/sliding.h"
#include "engine/math.h"
#include "engine/ops/precision.h"

namespace engine::internal::onnx {
namespace {

struct Method {
  explicit Method(const NodeContext& node) : mode(node.choice("mode", {"nearest", "linear", "cubic", "bilinear"})) {
    if (mode == "bilinear") mode = "linear";
    if (node.op() == "Upsample" || node.opset() < 11) return;
    transformation = node.choice("coordinate_transformation_mode",
                                 {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                  "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
    rounding = node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    cubic_coefficient = node.real("cubic_coeff_a", -0.75F);
    extrapolation_value = node.real("extrapolation_value", 0.0F);
    excludes_outside = node.flag("exclude_outside");
    antialiases = node.flag("antialias") && mode != "nearest";
  }

  bool crops() const { return transformation == "tf_crop_and_resize"; }
  bool is_half_pixel() const { return transformation == "half_pixel" || transformation == "half_pixel_symmetric"; }

  std::string mode;
  std::string transformation = "asymmetric";
  // Before opset 11 there is none: it is down when enlarging, and up when shrinking.
  std::string rounding;
  float cubic_coefficient = -0.75F;
  float extrapolation_value = 0;
  bool excludes_outside = false;
  bool antialiases = false;
};

struct ResizedAxis {
  // The scale is a quotient of float64 scalars, so that a place that falls on a pixel is computed exactly.
  Value numerator() const { return scale.has_value() ? scale : output.as(float64); }
  Value denominator() const { return scale.has_value() ? scale_base : input.as(float64); }

  int axis;
  Length input, output = {};
  // Empty where the scale is output / input.
  Value scale = {}, scale_base = {};
  // The scale if it is known to be a whole number, and else 0.
  int64_t factor = 0;
  // The part of the axis, from 0 to 1, that tf_crop_and_resize takes.
  Value start = {}, end = {};
};

using ResizedAxes = std::vector<ResizedAxis>;

// In float32, as the scale is: 10 * 0.7 is meant to be 7.
void apply_scales(const NodeContext& node, int input, ResizedAxes& axes) {
  const int count = static_cast<int>(axes.size());
  node.keep_constant(input);
  const std::optional<Tensor> known = node.has_attr("scales") ? Tensor(node.reals("scales")) : node.known(input);
  require(!known || known->size() == count, "{} scales are needed, but {} are given", count, known ? known->size() : 0);
  const Values fed = known ? Values() : unstack(stop_gradient(node.input(input)), 0, {.num = count});
  for (int i = 0; i < count; ++i) {
    ResizedAxis& axis = axes[i];
    const float scale = known ? known->to_vector<float>()[i] : 0.5F;
    require(scale > 0 && scale < 0x1p31F, "a scale must be positive and below 2^31, but is {}", scale);
    if (scale == std::floor(scale)) {
      axis.factor = static_cast<int64_t>(scale);
      axis.output = axis.input * axis.factor;
      continue;
    }
    const double stretched = static_cast<double>(axis.input.number()) * scale;
    if (known && stretched > 0 && stretched == std::floor(stretched)) {
      axis.output = Tensor(stretched).item<int64_t>();
      continue;
    }
    const Value value = known ? constant(scale) : fed[i];
    axis.output = known && axis.input.is_known()
                      ? Length(Tensor(static_cast<float>(axis.input.number()) * scale).item<int64_t>())
                      : Length(axis.input.as(float32) * value);
    axis.scale = cast(value, float64);
    axis.scale_base = constant(Tensor(1.0));
  }
}

void apply_sizes(const NodeContext& node, const std::string& policy, ResizedAxes& axes) {
  const Lengths sizes = lengths_input(node, 3, static_cast<int>(axes.size()));
  Operands inputs, outputs;
  for (size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& axis = axes[i];
    axis.output = sizes[i];
    require(!sizes[i].is_known() || sizes[i].number() >= 0, "a size cannot be {}", sizes[i].number());
    if (policy != "stretch") {
      inputs.emplace_back(axis.input.as(float64));
      outputs.emplace_back(axis.output.as(float64));
    } else if (axis.input.number() > 0 && sizes[i].is_known() && sizes[i].number() % axis.input.number() == 0) {
      axis.factor = sizes[i].number() / axis.input.number();
    }
  }
  if (inputs.empty()) return;
  const Value from = stack(inputs), to = stack(outputs);
  const Value leader = policy == "not_larger" ? argmin(to / from) : argmax(to / from);
  const Value scale = gather(to, leader), base = gather(from, leader);
  for (ResizedAxis& axis : axes) {
    axis.scale = scale;
    axis.scale_base = base;
    axis.output = Length(axis.input.as(float64) * scale / base + 0.5);
  }
}

// The axes that may change.
ResizedAxes resized_axes(const NodeContext& node, const Method& method, const Value& x) {
  const int rank = x.shape().rank();
  ResizedAxes axes;
  for (const int64_t stated : node.integers("axes", axes_between(0, rank))) {
    const int axis = wrap_axis(stated, rank);
    require(std::ranges::count(axes, axis, &ResizedAxis::axis) == 0, "axes has {} twice", axis);
    axes.push_back({axis, length_of(x, axis)});
  }
  const std::string policy = node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const bool is_old = node.op() == "Upsample" || node.opset() < 11;
  // Before opset 13 an empty tensor stands for an input that is left out.
  const auto is_given = [&](int input) { return node.has_input(input) && node.input(input).shape()[0] != 0; };
  node.keep_constant(1);
  const bool has_region = !is_old && is_given(1), has_scales = is_old || is_given(2);
  if (!is_old && is_given(3)) {
    require(!has_scales || node.input(2).shape()[0] < 0, "scales and sizes cannot both be given");
    apply_sizes(node, policy, axes);
  } else {
    require(has_scales, "either scales or sizes must be given");
    apply_scales(node, is_old ? 1 : 2, axes);
  }
  if (method.crops()) {
    require(has_region, "tf_crop_and_resize needs the input roi");
    const Values bounds = unstack(cast(stop_gradient(node.input(1)), float64), 0, {.num = 2 * std::ssize(axes)});
    for (size_t i = 0; i < axes.size(); ++i) {
      axes[i].start = bounds[i];
      axes[i].end = bounds[axes.size() + i];
    }
  } else {
    std::erase_if(axes, [](const ResizedAxis& axis) { return axis.factor == 1; });
  }
  std::ranges::sort(axes, {}, &ResizedAxis::axis);
  return axes;
}

// Where each output falls among the inputs, in float64.
Value places_along(const ResizedAxis& axis, const Method& method) {
  const std::string& kind = method.transformation;
  const Value outputs = positions(axis.output, float64), count = axis.output.as(float64);
  if (kind == "align_corners" || method.crops()) {
    const Value last = (axis.input - 1).as(float64);
    Value even = outputs * last / maximum(count - 1, 1);
    if (!method.crops()) return even;
    return where(count > 1, axis.start * last + (axis.end - axis.start) * even, (axis.start + axis.end) * last / 2);
  }
  const auto unscaled = [&](const Value& place) {
    const Value exact = place * axis.denominator() / axis.numerator();
    // A scale such as 0.6 is off by a float32's rounding, which must not move a place across a pixel.
    return method.mode == "nearest" && axis.scale.has_value() ? cast(cast(exact, float32), float64) : exact;
  };
  if (kind == "asymmetric") return unscaled(outputs);
  if (kind == "tf_half_pixel_for_nn") return unscaled(outputs + 0.5);
  if (kind == "half_pixel_symmetric") return unscaled(outputs + 0.5 - count / 2) + (axis.input.as(float64) - 1) / 2;
  const Value places = unscaled(outputs + 0.5) - 0.5;
  return kind == "pytorch_half_pixel" ? where(count > 1, places, 0) : places;
}

Value nearest_along(const Value& x, const ResizedAxis& axis, const Method& method, const Value& places) {
  const Value rounded = method.rounding == "round_prefer_floor"  ? ceil(places - 0.5)
                        : method.rounding == "round_prefer_ceil" ? floor(places + 0.5)
                        : method.rounding == "floor"             ? floor(places)
                        : method.rounding == "ceil"
                            ? ceil(places)
                            : where(axis.numerator() < axis.denominator(), ceil(places), floor(places));
  return gather(x, clamped_indices(rounded, axis.input), {.axis = axis.axis});
}

// Against aliasing, the filter widens by as much as the axis shrinks.
AxisTaps widened_taps(const ResizedAxis& axis, const Method& method, const Value& places) {
  const Value scale = minimum(axis.numerator() / axis.denominator(), 1), column = expand_dims(places, 1);
  const Value reach = cast(ceil((method.mode == "cubic" ? 2 : 1) / scale), int32);
  const Value pixels = floor(column) + cast(range(1 - reach, reach + 1), float64), distance = (pixels - column) * scale;
  return {pixels,
          method.mode == "cubic" ? cubic_weight(distance, method.cubic_coefficient) : maximum(1 - abs(distance), 0)};
}

Value interpolate_along(const Value& x, const ResizedAxis& axis, const Method& method, const Value& places) {
  AxisTaps taps = method.antialiases       ? widened_taps(axis, method, places)
                  : method.mode == "cubic" ? cubic_taps(places, method.cubic_coefficient)
                                           : linear_taps(places);
  if (method.excludes_outside) taps = without_outside(taps, axis.input);
  if (method.excludes_outside || method.antialiases) {
    taps.weights = divide_no_nan(taps.weights, reduce_sum(taps.weights, 1, {.keepdims = true}));
  }
  // A tap without weight reads a pixel that has some, since 0 times a NaN next door would be NaN.
  const Value pixels = where(equal(taps.weights, 0), expand_dims(round(places), 1), taps.places);
  const Value indices = transpose(clamped_indices(pixels, axis.input));
  const Value weights = transpose(cast(taps.weights, x.dtype()));
  const int trailing = x.shape().rank() - axis.axis - 1;
  if (method.antialiases) {
    const Value spread = reshape(weights, listed({lengths_of(weights, 0, 2), Lengths(trailing, 1)}));
    return reduce_sum(gather(x, indices, {.axis = axis.axis}) * spread, axis.axis);
  }
  // A few taps make one fused chain, without the tensor of all of them.
  Operands terms;
  for (int tap = 0; tap < indices.shape()[0]; ++tap) {
    terms.emplace_back(gather(x, index(indices, {tap}), {.axis = axis.axis}) *
                       followed_by_ones(index(weights, {tap}), trailing));
  }
  return add_n(terms);
}

Value resize_along(const Value& x, const ResizedAxis& axis, const Method& method) {
  const Value places = places_along(axis, method);
  Value y =
      method.mode == "nearest" ? nearest_along(x, axis, method, places) : interpolate_along(x, axis, method, places);
  if (!method.crops()) return y;
  const Value rounded = cast(places, float32), is_inside = rounded >= 0 && rounded <= (axis.input - 1).as(float32);
  return where(followed_by_ones(is_inside, x.shape().rank() - axis.axis - 1), y,
               Tensor(method.extrapolation_value).cast(x.dtype()));
}

// Exporters compute the sizes of the batch and the channels too. The compiler sees that they stay, and drops the
// branch.
Value resize_if_scaled(const Value& x, const ResizedAxis& axis, const Method& method) {
  if (method.crops() || (axis.input.is_known() && axis.output.is_known())) return resize_along(x, axis, method);
  const Branch keep = [&] { return x; }, change = [&] { return resize_along(x, axis, method); };
  return cond(equal(axis.numerator(), axis.denominator()), keep, change);
}

// The options with which `image::resize` samples these axes alike, if there are any.
std::optional<image::ResizeOptions> image_options(const ResizedAxes& axes, const Method& method, DType dtype) {
  const bool is_whole = std::ranges::all_of(axes, [](const ResizedAxis& axis) { return axis.factor > 0; });
  const bool is_centered =
      method.is_half_pixel() ||
      (method.transformation == "pytorch_half_pixel" &&
       std::ranges::all_of(axes, [](const ResizedAxis& axis) { return axis.factor > 0 || axis.output.number() > 1; }));
  if (method.mode == "nearest") {
    const bool repeats =
        is_centered ? method.rounding.starts_with("round")
                    : method.transformation == "asymmetric" && (method.rounding == "floor" || method.rounding.empty());
    if (is_whole && repeats && dtype != boolean && dtype != DType::string) return {{image::ResizeMethod::nearest}};
    return std::nullopt;
  }
  if (method.mode != "linear" || dtype != float32 || (method.antialiases && !is_whole)) return std::nullopt;
  if (method.transformation == "align_corners") return {{.alignment = image::PixelAlignment::align_corners}};
  if (std::ranges::any_of(axes, [](const ResizedAxis& axis) { return axis.scale.has_value(); })) return std::nullopt;
  if (method.transformation == "asymmetric") return {{.alignment = image::PixelAlignment::top_left}};
  return is_centered ? std::optional(image::ResizeOptions()) : std::nullopt;
}

// Axes 2 and 3 of images. With the channels last a pixel is one run of memory, as it is for the convolutions nearby.
Value resize_images(const Value& x, ResizedAxes axes, const Method& method) {
  Value images = to_channels_last(x, 4);
  for (ResizedAxis& axis : axes) --axis.axis;
  const bool is_empty = std::ranges::any_of(axes, [](const ResizedAxis& axis) { return axis.output.is(0); });
  if (const auto options = image_options(axes, method, x.dtype()); options && !is_empty) {
    Lengths size = lengths_of(images, 1, 3);
    for (const ResizedAxis& axis : axes) size[axis.axis - 1] = axis.output;
    images = image::resize(images, listed({size}), *options);
  } else {
    for (const ResizedAxis& axis : axes) images = resize_along(images, axis, method);
  }
  return to_channels_first(images, 4);
}

Outputs resize(NodeContext& node) {
  const Method method(node);
  const Value x = fitted(node.input(0), Shape::unknown(node.rank(0)));
  ResizedAxes axes = resized_axes(node, method, x);
  const bool rounds = method.mode != "nearest" && !is_floating(x.dtype());
  Value y = method.mode == "nearest" ? x : rounds ? cast(x, size_of(x.dtype()) > 2 ? float64 : float32) : widened(x);
  const int rank = x.shape().rank();
  while (!axes.empty() && (rank != 4 || axes[0].axis < 2)) {
    y = axes[0].axis < std::min(2, rank - 1) ? resize_if_scaled(y, axes[0], method) : resize_along(y, axes[0], method);
    axes.erase(axes.begin());
  }
  if (!axes.empty()) y = resize_images(y, axes, method);
  return cast(rounds ? round(y) : y, x.dtype());
}

}  // namespace

void register_resize_converters(ConverterTable& table) {
  table.add("Resize", resize);
  table.add("Upsample", resize);
}

}  // namespace engine::internal::onnx
