// Local response normalization, Euclidean normalization and dropout.
#include <algorithm>

#include "engine/array.h"
#include "engine/control_flow.h"
#include "engine/math.h"
#include "engine/nn.h"
#include "engine/ops/composite.h"
#include "engine/ops/nn/attributes.h"
#include "engine/ops/precision.h"
#include "engine/ops/support.h"
#include "engine/random.h"

namespace engine {
namespace internal {
namespace {

void local_response_shape(ShapeContext& context) {
  const int64_t radius = context.attr<int64_t>("depth_radius");
  require(radius >= 0 && radius <= INT32_MAX / 2, "depth_radius must be in [0, 2^30), but is {}", radius);
  Shape shape = with_rank(context.input_shape(0), 4, "the input");
  for (int i = 1; i < context.input_count(); ++i) shape = merge_shapes(shape, context.input_shape(i));
  context.set_output(shape);
}

// For each element, the sum of those within depth_radius channels of it.
Value sum_of_neighbours(const NodeView& node, const Value& x) {
  int64_t radius = node.attr<int64_t>("depth_radius");
  if (const int64_t channels = x.shape()[-1]; channels >= 0) radius = std::min(radius, channels);
  const Value sizes = shape(x);
  const Value lines = reshape(x, {reduce_prod(slice(sizes, {0}, {3})), 1, index(sizes, {3}), 1});
  const Value box = ones({1, 2 * radius + 1, 1, 1}, x.dtype());
  return reshape(nn::conv2d(lines, box, {.padding = nn::Padding::same}), sizes);
}

Value local_energy(const NodeView& node, const Value& x) {
  return node.attr<float>("bias") + node.attr<float>("alpha") * sum_of_neighbours(node, square(x));
}

Values lower_local_response(const LowerContext& context) {
  return {context.input() * pow(local_energy(context, context.input()), -context.attr<float>("beta"))};
}

Values lower_local_response_grad(const LowerContext& context) {
  const Value &grad = context.input(0), &x = context.input(1), &y = context.input(2);
  const float alpha = context.attr<float>("alpha"), beta = context.attr<float>("beta");
  const Value energy = local_energy(context, x);
  return {grad * pow(energy, -beta) - 2.0 * alpha * beta * x * sum_of_neighbours(context, grad * y / energy)};
}

}  // namespace

void register_normalization_ops(OpRegistry& registry) {
  const Attrs attrs = {{"depth_radius", 5}, {"bias", 1.0F}, {"alpha", 1.0F}, {"beta", 0.5F}};
  registry.add(computed_in_float32({.signature = "LRN<T: float>(input: T) -> (output: T)",
                                    .attrs = attrs,
                                    .shape = local_response_shape,
                                    .gradient = [](const GradientContext& context) -> Values {
                                      return {make_op("LRNGrad", {context.grad(), context.input(), context.output()},
                                                      attrs_for("LRNGrad", context))};
                                    },
                                    .lower = lower_local_response}));
  registry.add(computed_in_float32(differentiate_by_lowering(
      {.signature = "LRNGrad<T: float>(input_grads: T, input_image: T, output_image: T) -> (output: T)",
       .attrs = attrs,
       .shape = local_response_shape,
       .lower = lower_local_response_grad})));
}

}  // namespace internal

namespace nn {

using namespace internal;

Value local_response_normalization(const Operand& input, const LocalResponseOptions& options) {
  return make_op("LRN", {input},
                 {{"depth_radius", options.depth_radius},
                  {"bias", options.bias},
                  {"alpha", options.alpha},
                  {"beta", options.beta}},
                 options.name);
}

Value l2_normalize(const Operand& x, const Operand& axis, const L2NormalizeOptions& options) {
  const Value input = convert_to_tensor(x);
  const Composite composite(input, options.name, "l2_normalize");
  const Value wide = widened(input), sum = reduce_sum(square(wide), axis, {.keepdims = true});
  // Zeros have no direction, so their gradient is 0 and not 1 / sqrt(epsilon).
  const Value is_zero = equal(sum, 0);
  const Value factor = where(is_zero, 0, rsqrt(maximum(where(is_zero, 1, sum), options.epsilon)));
  return composite.result(wide * factor, input.dtype());
}

Value dropout(const Operand& x, const Operand& rate, const DropoutOptions& options) {
  const Value input = convert_to_tensor(x);
  require(is_floating(input.dtype()), "dropout needs floating-point numbers, not {}", input.dtype());
  const Composite composite(input, options.name, "dropout");
  // Uniform bfloat16 numbers take only 128 values, so they would round the rate.
  const Value probability = widened_for(input.dtype(), rate);
  with_rank(probability.shape(), 0, "the rate of dropout");
  std::vector<Operation> checks;
  if (const std::optional<Tensor> known = probability.static_value()) {
    const auto number = known->item<double>();
    require(number >= 0 && number < 1, "the rate of dropout must be in [0, 1), but is {}", number);
    if (number == 0) return composite.result(input);
  } else {
    checks.push_back(assert_that(probability >= 0 && probability < 1, {probability},
                                 {.message = "the rate of dropout must be in [0, 1), but is"}));
  }
  const Value noise = random_uniform(options.noise_shape.has_value() ? options.noise_shape : shape(input),
                                     {.dtype = probability.dtype(), .seed = options.seed});
  const Value kept = widened(input);
  const Scope checked = control_dependencies(checks);
  return composite.result(where(noise >= probability, kept * reciprocal(1 - probability), 0), input.dtype());
}

}  // namespace nn
}  // namespace engine
