// Weights stored as small integers, and the rounding that prepares a model for that while it trains.
#include <cmath>

#include "engine/array.h"
#include "engine/math.h"
#include "engine/ops/imported/register.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

void dequantize_shape(ShapeContext& context) {
  const auto& mode = context.attr<std::string>("mode");
  require(mode == "MIN_COMBINED" || mode == "MIN_FIRST" || mode == "SCALED", "the mode '{}' is unknown", mode);
  const int64_t axis = context.attr<int64_t>("axis");
  require(axis >= -1, "the axis must be -1, for one range, or more");
  for (const int range : {1, 2}) {
    require(dims_agree(context.input_shape(range).num_elements(), axis < 0 ? 1 : context.input_shape(0)[axis]),
            "a range of shape {} does not fit the axis {}", context.input_shape(range), axis);
  }
  same_shape(context);
}

// Import gives the quantized types of TensorFlow as the integers that store them.
Values lower_dequantize(const LowerContext& context) {
  const DType type = context.input_type(0);
  const double steps = std::exp2(8 * static_cast<double>(size_of(type))) - 1;
  const double lowest = type == uint8 || type == uint16 ? 0 : -(steps + 1) / 2;
  Shape along_axis;
  if (const int64_t axis = context.attr<int64_t>("axis"); axis >= 0) {
    for (int64_t i = axis; i < context.input_shape(0).rank(); ++i)
      along_axis.push_back(i == axis ? context.input_shape(0)[i] : 1);
  }
  const Value stored = cast(context.input(0), float32);
  const Value low = reshape(context.input(1), along_axis), high = reshape(context.input(2), along_axis);

  const auto& mode = context.attr<std::string>("mode");
  if (mode == "SCALED") {
    Value scale = high / (lowest + steps);
    if (lowest < 0) scale = maximum(scale, low / (lowest + context.attr<bool>("narrow_range")));
    return {cast(stored * scale, context.output_type())};
  }
  const Value scale = (high - low) / steps;
  // MIN_FIRST moves the range by up to half a step, so that zero is exact.
  const Value start =
      mode == "MIN_FIRST" ? where(equal(low, high), low, sign(low) * floor(abs(low / scale) + 0.5) * scale) : low;
  return {cast((stored - lowest) * scale + start, context.output_type())};
}

// The evenly spaced values to which a FakeQuant op rounds: its range, moved so that zero is one of them.
struct Grid {
  // `operands` are the input and, unless attributes give it, the range.
  Grid(const NodeView& node, const Values& operands) {
    const auto bound = [&](int index, const char* attr) {
      return operands.size() > 1 ? operands[index] : scalar_like(operands[0], node.attr<float>(attr));
    };
    const Value min = bound(1, "min"), max = bound(2, "max");
    const double first = node.attr<bool>("narrow_range");
    const double last = std::exp2(static_cast<double>(node.attr<int64_t>("num_bits"))) - 1;
    step = (max - min) / (last - first);
    steps_per_unit = divide_no_nan(last - first, max - min);
    const Value zero = floor(clip_by_value(first - divide_no_nan(min, step), first, last) + 0.5);
    low = (first - zero) * step;
    high = (last - zero) * step;
  }

  Value step, steps_per_unit, low, high;
};

Values lower_fake_quant(const LowerContext& context) {
  const Grid grid(context, context.inputs());
  const Value offset = minimum(maximum(context.input(0), grid.low), grid.high) - grid.low;
  return {floor(offset * grid.steps_per_unit + 0.5) * grid.step + grid.low};
}

// As if the op only clipped: the true derivative of rounding is zero, and nothing would train.
Values clipped_gradients(const NodeView& node, const Value& grad, const Values& operands) {
  const Grid grid(node, operands);
  const Value has_range = not_equal(grid.step, 0);
  const Value below = logical_and(has_range, operands[0] < grid.low);
  const Value above = logical_and(has_range, operands[0] > grid.high);
  Values grads = {where(logical_or(below, above), 0, grad)};
  for (size_t i = 1; i < operands.size(); ++i) {
    const Value clipped = reshape(where(i == 1 ? below : above, grad, 0), {-1, size(operands[i])});
    grads.push_back(reshape(reduce_sum(clipped, 0), shape(operands[i])));
  }
  return grads;
}

Values fake_quant_gradient(const GradientContext& context) {
  Values operands;
  for (int i = 0; i < context.input_count(); ++i) operands.push_back(context.input(i));
  return clipped_gradients(context, context.grad(), operands);
}

Values lower_fake_quant_gradient(const LowerContext& context) {
  return clipped_gradients(context, context.input(0), {context.inputs().begin() + 1, context.inputs().end()});
}

// A gradient op takes the gradient first, and has an output for each other input.
void fake_quant_shape(ShapeContext& context) {
  const int64_t bits = context.attr<int64_t>("num_bits");
  require(bits >= 2 && bits <= 16, "num_bits must be from 2 to 16, not {}", bits);
  const std::string& op = context.node().type;
  const int first = op.ends_with("Gradient") ? 1 : 0;
  const Shape input = merge_shapes(context.input_shape(0), context.input_shape(first));
  const Shape range = op.find("PerChannel") != std::string::npos ? Shape{input[-1]} : Shape();
  for (int i = first + 1; i < context.input_count(); ++i) merge_shapes(context.input_shape(i), range);
  for (int i = 0; i < context.output_count(); ++i) context.set_output(i, i == 0 ? input : range);
}

}  // namespace

void register_quantization_ops(OpRegistry& registry) {
  registry.add({.signature = "Dequantize<T: int8|uint8|int16|uint16|int32, dtype: float32|bfloat16 = float32>"
                             "(input: T, min_range: float32, max_range: float32) -> (output: dtype)",
                .attrs = {{"mode", "MIN_COMBINED"}, {"narrow_range", false}, {"axis", -1}},
                .shape = dequantize_shape,
                .gradient = no_gradient,
                .lower = lower_dequantize});
  const auto add_fake_quant = [&](std::string_view name, std::string_view range, Attrs attrs) {
    attrs.insert(attrs.end(), {{"num_bits", 8}, {"narrow_range", false}});
    registry.add({.signature = text("FakeQuantWithMinMax{}(inputs: float32{}) -> (outputs: float32)", name, range),
                  .attrs = attrs,
                  .shape = fake_quant_shape,
                  .gradient = fake_quant_gradient,
                  .lower = lower_fake_quant});
    const char* grads = range.empty()
                            ? "backprops: float32"
                            : "backprops_wrt_input: float32, backprop_wrt_min: float32, backprop_wrt_max: float32";
    registry.add({.signature = text("FakeQuantWithMinMax{}Gradient(gradients: float32, inputs: float32{}) -> ({})",
                                    name, range, grads),
                  .attrs = attrs,
                  .shape = fake_quant_shape,
                  .gradient = no_gradient,
                  .lower = lower_fake_quant_gradient});
  };
  add_fake_quant("Args", "", {{"min", -6.0}, {"max", 6.0}});
  add_fake_quant("Vars", ", min: float32, max: float32", {});
  add_fake_quant("VarsPerChannel", ", min: float32, max: float32", {});
}

}  // namespace engine::internal
