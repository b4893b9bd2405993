// Activation functions, each with the op that applies its slope to a gradient.
#include "engine/activations.h"

#include <numbers>

#include "engine/ops/math/rules.h"

namespace engine {
namespace nn {

using internal::make_op;

Value relu(const Operand& x, std::string_view name) { return make_op("Relu", {x}, {}, name); }
Value relu6(const Operand& x, std::string_view name) { return make_op("Relu6", {x}, {}, name); }
Value elu(const Operand& x, std::string_view name) { return make_op("Elu", {x}, {}, name); }
Value selu(const Operand& x, std::string_view name) { return make_op("Selu", {x}, {}, name); }
Value softplus(const Operand& x, std::string_view name) { return make_op("Softplus", {x}, {}, name); }
Value softsign(const Operand& x, std::string_view name) { return make_op("Softsign", {x}, {}, name); }

Value leaky_relu(const Operand& x, float alpha, std::string_view name) {
  return make_op("LeakyRelu", {x}, {{"alpha", alpha}}, name);
}

Value silu(const Operand& x, std::string_view name) {
  const Value input = convert_to_tensor(x);
  const internal::Composite composite(input, name, "silu");
  const Value wide = internal::widened(input);
  return composite.result(wide * sigmoid(wide), input.dtype());
}

Value gelu(const Operand& x, const GeluOptions& options) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const Value input = convert_to_tensor(x);
  const internal::Composite composite(input, options.name, "gelu");
  const Value wide = internal::widened(input);
  const Value twice_probability = options.approximate
                                      ? 1 + tanh(wide * (1 + square(wide) * 0.044715) * (sqrt2 * inv_sqrtpi))
                                      : erfc(wide * (-1 / sqrt2));
  return composite.result(wide * 0.5 * twice_probability, input.dtype());
}

}  // namespace nn

namespace internal {
namespace {

struct Activation {
  std::string name;
  std::string_view types = "float";
  Attrs attrs;
  // Whether the slope is worked out from the function's result, and not from its input.
  bool from_result = false;
  // The derivative of the slope by that result or input; null where the slope is constant piece by piece.
  Value (*curvature)(const Value& at) = nullptr;
};

void add_activation(OpRegistry& registry, const Activation& activation) {
  const auto apply_slope = [grad_op = activation.name + "Grad"](const GradientContext& context, const Value& at) {
    Attrs attrs;
    if (const Attr* alpha = context.node().find_attr("alpha")) attrs = {{"alpha", *alpha}};
    return make_op(grad_op, {context.grad(), at}, std::move(attrs));
  };
  registry.add({
      .signature = text("{}<T: {}>(features: T) -> (activations: T)", activation.name, activation.types),
      .attrs = activation.attrs,
      .shape = same_shape,
      .gradient = [apply_slope, from_result = activation.from_result](const GradientContext& context) -> Values {
        return {apply_slope(context, from_result ? context.output() : context.input())};
      },
  });
  registry.add({
      .signature = text("{}Grad<T: {}>(gradients: T, {}: T) -> (backprops: T)", activation.name, activation.types,
                        activation.from_result ? "outputs" : "features"),
      .attrs = activation.attrs,
      .shape = merged_shape,
      .gradient = [apply_slope, curvature = activation.curvature](const GradientContext& context) -> Values {
        const Value at = context.input(1);
        return {apply_slope(context, at),
                curvature != nullptr ? context.grad() * context.input(0) * curvature(at) : zeros_like(at)};
      },
  });
}

Value exponential_curvature(const Value& y) { return cast(y < 0, y.dtype()); }

Value softplus_curvature(const Value& x) { return sigmoid(x) * sigmoid(-x); }

Value softsign_curvature(const Value& x) {
  const Value divisor = 1 + abs(x);
  return sign(x) * -2 / (square(divisor) * divisor);
}

}  // namespace

void register_activation_ops(OpRegistry& registry) {
  // Taking the slope from the result lets the input's memory be reused.
  add_activation(registry, {.name = "Relu", .types = "number", .from_result = true});
  add_activation(registry, {.name = "Relu6", .types = "number", .from_result = true});
  add_activation(registry, {.name = "LeakyRelu", .attrs = {{"alpha", 0.2f}}});
  add_activation(registry, {.name = "Elu", .from_result = true, .curvature = exponential_curvature});
  add_activation(registry, {.name = "Selu", .from_result = true, .curvature = exponential_curvature});
  add_activation(registry, {.name = "Softplus", .curvature = softplus_curvature});
  add_activation(registry, {.name = "Softsign", .curvature = softsign_curvature});
}

}  // namespace internal
}  // namespace engine
