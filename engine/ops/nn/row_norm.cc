// Layer normalization, root-mean-square normalization and their gradients, as composites.
#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/coarse.h"
#include "engine/ops/composite.h"
#include "engine/ops/nn/register.h"
#include "engine/ops/nn/transformer.h"
#include "engine/ops/precision.h"

namespace engine {
namespace internal {
namespace {

bool has(const NodeView& node, std::string_view list) {
  const int64_t count = node.attr<int64_t>(list);
  require(count <= 1, "the attribute '{}' must be 0 or 1, not {}", list, count);
  return count == 1;
}

// `shape`, checked against the vectors that are the inputs from `first` on.
Shape rows_shape(const NodeView& node, Shape shape, int first) {
  require(node.attr<float>("epsilon") >= 0, "epsilon cannot be negative, but is {}", node.attr<float>("epsilon"));
  require_min_rank(shape, 1, "the input");
  for (int i = first; i < node.input_count(); ++i) {
    const int64_t length = with_rank(node.input_shape(i), 1, "a scale or offset")[0];
    shape.set(-1, merge_dims(shape[-1], length, "the lengths of a row and of its scale or offset"));
  }
  return shape;
}

void norm_shape(ShapeContext& context) {
  has(context, "scales");
  has(context, "offsets");
  context.set_output(rows_shape(context, context.input_shape(0), 1));
}

void norm_grad_shape(ShapeContext& context) {
  has(context, "scales");
  const Shape shape = rows_shape(context, merge_shapes(context.input_shape(0), context.input_shape(1)), 2);
  context.set_output(0, shape);
  context.set_output(1, {shape[-1]});
  context.set_output(2, {shape[-1]});
}

Value row_mean(const Value& x) { return reduce_mean(x, -1, {.keepdims = true}); }

struct Normalized {
  Value rows;
  Value factor;
};

Normalized normalize(const LowerContext& context, bool centers) {
  const Value centered = centers ? context.input() - row_mean(context.input()) : context.input();
  const Value factor = rsqrt(row_mean(square(centered)) + context.attr<float>("epsilon"));
  return {centered * factor, factor};
}

Values lower_norm(const LowerContext& context, bool centers) {
  Value y = normalize(context, centers).rows;
  if (has(context, "scales")) y = y * context.input(1);
  return {has(context, "offsets") ? y + context.inputs().back() : y};
}

Values lower_norm_grad(const LowerContext& context, bool centers) {
  const auto [rows, factor] = normalize(context, centers);
  const Value& grad = context.input(1);
  const Value scaled = has(context, "scales") ? grad * context.input(2) : grad;
  const Value across = scaled - rows * row_mean(scaled * rows);
  const Value leading = range(rank(grad) - 1);
  return {(centers ? across - row_mean(scaled) : across) * factor, reduce_sum(grad * rows, leading),
          reduce_sum(grad, leading)};
}

Values norm_gradient(const GradientContext& context) {
  const bool has_scale = has(context, "scales");
  Values inputs = {context.input(), context.grad()};
  if (has_scale) inputs.push_back(context.input(1));
  Values grads =
      make_operation(context.node().type + "Grad", inputs, {{"epsilon", context.attr<float>("epsilon")}}).outputs();
  if (!has(context, "offsets")) grads.pop_back();
  if (!has_scale) grads.erase(grads.begin() + 1);
  return grads;
}

Value build_norm(const char* type, const char* default_name, const Operand& x, const nn::NormOptions& options) {
  const Value input = convert_to_tensor(x);
  const DType dtype = input.dtype();
  check_call(is_floating(dtype), "{} needs floating-point numbers, not {}", default_name, dtype);
  const Composite composite(input, options.name, default_name);
  const auto parameter = [&](const Operand& operand) {
    return operand.has_value() ? widened_for(dtype, operand) : Value();
  };
  const Value scale = parameter(options.scale), offset = parameter(options.offset);
  const int rank = input.shape().rank();
  check_call(options.axis == -1 || (options.axis >= -rank && options.axis < rank),
             "the axis {} is not one of an input of shape {}", options.axis, input.shape());
  const bool is_last = options.axis == -1 || options.axis == rank - 1;

  // The op takes vectors as long as a row. Whatever else broadcasts is applied after it.
  const auto fits = [&](const Value& vector) {
    if (!vector.has_value() || !is_last || vector.shape().rank() != 1) return false;
    return vector.shape()[0] > 1 || (vector.shape()[0] == 1 && rank > 0 && input.shape()[-1] == 1);
  };
  const bool takes_scale = fits(scale), takes_offset = fits(offset) && takes_scale == scale.has_value();
  Values inputs = {widened(input)};
  if (!is_last) {
    const Value sizes = shape(input);
    const Value row = reduce_prod(index(sizes, {Slice{options.axis}}), 0, {.keepdims = true});
    inputs[0] = reshape(inputs[0], concat({index(sizes, {Slice{.stop = options.axis}}), row}, 0));
  }
  if (takes_scale) inputs.push_back(scale);
  if (takes_offset) inputs.push_back(offset);
  const Attrs attrs = norm_attrs(static_cast<float>(options.epsilon), takes_scale, takes_offset);
  if (is_last && takes_scale == scale.has_value() && takes_offset == offset.has_value() && inputs[0].dtype() == dtype) {
    return make_op(type, inputs, attrs, composite.result_name());
  }
  Value y = make_op(type, inputs, attrs);
  if (!is_last) y = reshape(y, shape(input));
  if (scale.has_value() && !takes_scale) y = y * scale;
  if (offset.has_value() && !takes_offset) y = y + offset;
  return composite.result(y, dtype);
}

}  // namespace

Attrs norm_attrs(float epsilon, bool has_scale, bool has_offset) {
  return {{"epsilon", epsilon}, {"scales", has_scale ? 1 : 0}, {"offsets", has_offset ? 1 : 0}};
}

void register_row_norm_ops(OpRegistry& registry) {
  const Attrs attrs = {{"epsilon", 1e-5F}};
  for (const bool centers : {true, false}) {
    const std::string name = centers ? "LayerNorm" : "RMSNorm";
    registry.add(computed_in_float32(
        coarse_op({.signature = name + "<T: float>(x: T, scale: scales*T, offset: offsets*T) -> (y: T)",
                   .attrs = attrs,
                   .shape = norm_shape,
                   .gradient = norm_gradient,
                   .lower = [centers](const LowerContext& context) { return lower_norm(context, centers); }})));
    registry.add(computed_in_float32(coarse_op(
        {.signature =
             name + "Grad<T: float>(x: T, grad: T, scale: scales*T) -> (x_grad: T, scale_grad: T, offset_grad: T)",
         .attrs = attrs,
         .shape = norm_grad_shape,
         .lower = [centers](const LowerContext& context) { return lower_norm_grad(context, centers); }})));
  }
}

}  // namespace internal

Value nn::layer_norm(const Operand& x, const NormOptions& options) {
  return internal::build_norm("LayerNorm", "layer_norm", x, options);
}

Value nn::rms_norm(const Operand& x, const NormOptions& options) {
  return internal::build_norm("RMSNorm", "rms_norm", x, options);
}

}  // namespace engine
