// Adding a bias to each channel.
#include "engine/array.h"
#include "engine/math.h"
#include "engine/nn.h"
#include "engine/ops/nn/attributes.h"
#include "engine/ops/nn/window.h"
#include "engine/ops/support.h"

namespace engine {
namespace internal {
namespace {

// BiasAddV1 has no data_format. The others call it NHWC or NCHW, whatever the rank.
int channel_axis(const NodeView& node) {
  return node.node().find_attr("data_format") != nullptr && has_channels_first(node, 4) ? 1 : -1;
}

void bias_add_shape(ShapeContext& context) {
  Shape value = context.input_shape(0);
  require_min_rank(value, 2, "the value");
  const int64_t biases = with_rank(context.input_shape(1), 1, "the bias")[0];
  const int axis = channel_axis(context);
  value.set(axis, merge_dims(value[axis], biases, "the numbers of channels and of biases"));
  context.set_output(value);
}

Values bias_add_gradient(const GradientContext& context) {
  return {context.grad(), make_op("BiasAddGrad", {context.grad()}, attrs_for("BiasAddGrad", context))};
}

Values lower_bias_add(const LowerContext& context) {
  if (channel_axis(context) < 0) return {context.input(0) + context.input(1)};
  Shape column = context.input_shape(1);
  while (column.rank() < context.input_shape(0).rank() - 1) column.push_back(1);
  return {context.input(0) + reshape(context.input(1), column)};
}

void bias_add_grad_shape(ShapeContext& context) {
  require_min_rank(context.input_shape(0), 2, "the gradient");
  context.set_output({context.input_shape(0)[channel_axis(context)]});
}

Values bias_add_grad_gradient(const GradientContext& context) {
  return {make_op("BiasAdd", {zeros_like(context.input()), context.grad()}, attrs_for("BiasAdd", context))};
}

Values lower_bias_add_grad(const LowerContext& context) {
  const int rank = context.input_shape(0).rank(), kept = wrap_axis(channel_axis(context), rank);
  std::vector<int32_t> axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != kept) axes.push_back(axis);
  }
  return {reduce_sum(context.input(), axes)};
}

}  // namespace

void register_bias_ops(OpRegistry& registry) {
  registry.add({.signature = "BiasAdd<T: number>(value: T, bias: T) -> (output: T)",
                .attrs = {{"data_format", "NHWC"}},
                .shape = bias_add_shape,
                .gradient = bias_add_gradient,
                .lower = lower_bias_add});
  registry.add({.signature = "BiasAddV1<T: number>(value: T, bias: T) -> (output: T)",
                .shape = bias_add_shape,
                .gradient = bias_add_gradient,
                .lower = lower_bias_add});
  registry.add({.signature = "BiasAddGrad<T: number>(out_backprop: T) -> (output: T)",
                .attrs = {{"data_format", "NHWC"}},
                .shape = bias_add_grad_shape,
                .gradient = bias_add_grad_gradient,
                .lower = lower_bias_add_grad});
}

}  // namespace internal

Value nn::bias_add(const Operand& value, const Operand& bias, const BiasAddOptions& options) {
  return internal::make_op("BiasAdd", {value, bias}, {{"data_format", internal::format_name(options.data_format, 4)}},
                           options.name);
}

}  // namespace engine
