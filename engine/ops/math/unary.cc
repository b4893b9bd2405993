// Element-wise functions of one number, and Cast.
#include <numbers>

#include "engine/graph/operand_types.h"
#include "engine/ops/math/rules.h"

namespace engine {

using internal::make_op;

Value abs(const Operand& x, std::string_view name) {
  internal::OperandTypes types;
  internal::at_call_site([&] { types.include(x); });
  const DType type = types.choose();
  return is_complex(type) ? make_op("ComplexAbs", {x}, {{"Tout", real_type(type)}}, name)
                          : make_op("Abs", {x}, {}, name);
}

Value negative(const Operand& x, std::string_view name) { return make_op("Neg", {x}, {}, name); }
Value sign(const Operand& x, std::string_view name) { return make_op("Sign", {x}, {}, name); }
Value ceil(const Operand& x, std::string_view name) { return make_op("Ceil", {x}, {}, name); }
Value floor(const Operand& x, std::string_view name) { return make_op("Floor", {x}, {}, name); }
Value round(const Operand& x, std::string_view name) { return make_op("Round", {x}, {}, name); }
Value reciprocal(const Operand& x, std::string_view name) { return make_op("Reciprocal", {x}, {}, name); }
Value square(const Operand& x, std::string_view name) { return make_op("Square", {x}, {}, name); }
Value sqrt(const Operand& x, std::string_view name) { return make_op("Sqrt", {x}, {}, name); }
Value rsqrt(const Operand& x, std::string_view name) { return make_op("Rsqrt", {x}, {}, name); }
Value exp(const Operand& x, std::string_view name) { return make_op("Exp", {x}, {}, name); }
Value log(const Operand& x, std::string_view name) { return make_op("Log", {x}, {}, name); }
Value expm1(const Operand& x, std::string_view name) { return make_op("Expm1", {x}, {}, name); }
Value log1p(const Operand& x, std::string_view name) { return make_op("Log1p", {x}, {}, name); }
Value sin(const Operand& x, std::string_view name) { return make_op("Sin", {x}, {}, name); }
Value cos(const Operand& x, std::string_view name) { return make_op("Cos", {x}, {}, name); }
Value tan(const Operand& x, std::string_view name) { return make_op("Tan", {x}, {}, name); }
Value asin(const Operand& x, std::string_view name) { return make_op("Asin", {x}, {}, name); }
Value acos(const Operand& x, std::string_view name) { return make_op("Acos", {x}, {}, name); }
Value atan(const Operand& x, std::string_view name) { return make_op("Atan", {x}, {}, name); }
Value sinh(const Operand& x, std::string_view name) { return make_op("Sinh", {x}, {}, name); }
Value cosh(const Operand& x, std::string_view name) { return make_op("Cosh", {x}, {}, name); }
Value tanh(const Operand& x, std::string_view name) { return make_op("Tanh", {x}, {}, name); }
Value asinh(const Operand& x, std::string_view name) { return make_op("Asinh", {x}, {}, name); }
Value acosh(const Operand& x, std::string_view name) { return make_op("Acosh", {x}, {}, name); }
Value atanh(const Operand& x, std::string_view name) { return make_op("Atanh", {x}, {}, name); }
Value sigmoid(const Operand& x, std::string_view name) { return make_op("Sigmoid", {x}, {}, name); }
Value erf(const Operand& x, std::string_view name) { return make_op("Erf", {x}, {}, name); }
Value erfc(const Operand& x, std::string_view name) { return make_op("Erfc", {x}, {}, name); }
Value lgamma(const Operand& x, std::string_view name) { return make_op("Lgamma", {x}, {}, name); }
Value digamma(const Operand& x, std::string_view name) { return make_op("Digamma", {x}, {}, name); }

Value sec(const Operand& x, std::string_view name) { return reciprocal(cos(x), name); }

Value cast(const Operand& x, DType dtype, std::string_view name) {
  // On its own, a literal such as 0.1 would be rounded to float32 first.
  const DType own = internal::Access::is_literal(x) ? internal::Access::tensor_in(x).dtype() : DType::invalid;
  const bool is_exact = own == dtype || own == real_type(dtype);
  const Value input = convert_to_tensor(x, is_exact ? dtype : DType::invalid);
  if (input.dtype() == dtype) return name.empty() ? input : identity(input, name);
  return make_op("Cast", {input}, {{"DstT", dtype}}, name);
}

namespace internal {
namespace {

// The gradient of the input x, from that of the result y.
using Derivative = Value (*)(const Value& dy, const Value& x, const Value& y);

OpDef unary_op(std::string_view name, std::string_view types, Derivative derivative) {
  OpDef def{.signature = text("{}<T: {}>(x: T) -> (y: T)", name, types), .shape = same_shape, .gradient = no_gradient};
  if (derivative != nullptr) {
    def.gradient = [derivative](const GradientContext& context) -> Values {
      return {derivative(context.grad(), context.input(), context.output())};
    };
  }
  return computed_in_float32(std::move(def));
}

// Registers the function `name`, whose slope is cheapest to get from its result, and the op that applies that slope.
// `curvature` is the derivative of the slope with respect to the result.
void add_with_grad_op(OpRegistry& registry, const std::string& name, Value (*curvature)(const Value& y)) {
  const std::string grad_op = name + "Grad";
  OpDef def = unary_op(name, "float", nullptr);
  def.gradient = [grad_op](const GradientContext& context) -> Values {
    return {make_op(grad_op, {context.output(), context.grad()})};
  };
  registry.add(computed_in_float32(std::move(def)));
  registry.add({
      .signature = grad_op + "<T: float>(y: T, dy: T) -> (z: T)",
      .shape = merged_shape,
      .gradient = [grad_op, curvature](const GradientContext& context) -> Values {
        const Value y = context.input(0), grad = context.grad();
        return {grad * context.input(1) * curvature(y), make_op(grad_op, {y, grad})};
      },
  });
}

void cast_shape(ShapeContext& context) {
  const DType from = context.input_type(0), to = context.output_type();
  if (context.attr<bool>("Truncate") && is_floating(from) && is_floating(to) && size_of(to) <= size_of(from) &&
      to != from) {
    fail(ErrorCode::unimplemented, "the attribute 'Truncate' is not supported from {} to {}, which rounds", from, to);
  }
  context.set_output(context.input_shape(0));
  const Tensor& partial = context.node().input(0).partial_value;
  if (partial.has_value() && kIndices.contains(to)) context.output().partial_value = partial;
}

void add_algebraic_ops(OpRegistry& registry) {
  registry.add(unary_op("Neg", kSignedTypes, [](auto& dy, auto&, auto&) { return -dy; }));
  registry.add(unary_op("Abs", kSignedTypes, [](auto& dy, auto& x, auto&) { return dy * sign(x); }));
  registry.add(unary_op("Sign", kSignedTypes, [](auto&, auto& x, auto&) { return zeros_like(x); }));
  registry.add(unary_op("Square", "number", [](auto& dy, auto& x, auto&) { return dy * (x * 2); }));
  for (const char* name : {"Floor", "Ceil", "Rint"}) registry.add(unary_op(name, "float", nullptr));
  OpDef round = unary_op("Round", kSignedTypes, nullptr);
  round.lower = [](const LowerContext& context) -> Values {
    return {is_integer(context.input_type(0)) ? context.input() : make_op("Rint", {context.input()})};
  };
  round.lowers_any_shape = true;
  registry.add(std::move(round));

  add_with_grad_op(registry, "Reciprocal", [](auto& y) { return y * -2; });
  add_with_grad_op(registry, "Sqrt", [](auto& y) { return -0.5 / square(y); });
  add_with_grad_op(registry, "Rsqrt", [](auto& y) { return square(y) * -1.5; });
  registry.add(synonym_of(registry.get("Reciprocal"), "Inv"));
  registry.add(synonym_of(registry.get("ReciprocalGrad"), "InvGrad"));
}

void add_transcendental_ops(OpRegistry& registry) {
  static constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;
  const auto add = [&](const char* name, Derivative derivative) { registry.add(unary_op(name, "float", derivative)); };
  add("Exp", [](auto& dy, auto&, auto& y) { return dy * y; });
  add("Expm1", [](auto& dy, auto& x, auto&) { return dy * exp(x); });
  add("Log", [](auto& dy, auto& x, auto&) { return dy / x; });
  add("Log1p", [](auto& dy, auto& x, auto&) { return dy / (1 + x); });
  add("Sin", [](auto& dy, auto& x, auto&) { return dy * cos(x); });
  add("Cos", [](auto& dy, auto& x, auto&) { return -dy * sin(x); });
  add("Tan", [](auto& dy, auto&, auto& y) { return dy * (1 + square(y)); });
  add("Asin", [](auto& dy, auto& x, auto&) { return dy * rsqrt(1 - square(x)); });
  add("Acos", [](auto& dy, auto& x, auto&) { return -dy * rsqrt(1 - square(x)); });
  add("Atan", [](auto& dy, auto& x, auto&) { return dy / (1 + square(x)); });
  add("Sinh", [](auto& dy, auto& x, auto&) { return dy * cosh(x); });
  add("Cosh", [](auto& dy, auto& x, auto&) { return dy * sinh(x); });
  add("Asinh", [](auto& dy, auto&, auto& y) { return dy / cosh(y); });
  add("Acosh", [](auto& dy, auto&, auto& y) { return dy / sinh(y); });
  add("Atanh", [](auto& dy, auto& x, auto&) { return dy / (1 - square(x)); });
  add("Erf", [](auto& dy, auto& x, auto&) { return dy * exp(-square(x)) * kErfSlope; });
  add("Erfc", [](auto& dy, auto& x, auto&) { return dy * exp(-square(x)) * -kErfSlope; });
  add("Lgamma", [](auto& dy, auto& x, auto&) { return dy * digamma(x); });
  add("Digamma", [](auto& dy, auto& x, auto&) { return dy * polygamma(1, x); });
  add_with_grad_op(registry, "Tanh", [](auto& y) { return y * -2; });
  add_with_grad_op(registry, "Sigmoid", [](auto& y) { return 1 - y * 2; });
}

}  // namespace

void register_unary_ops(OpRegistry& registry) {
  add_algebraic_ops(registry);
  add_transcendental_ops(registry);
  registry.add({
      .signature = "Cast<SrcT: plain, DstT: plain>(x: SrcT) -> (y: DstT)",
      .attrs = {{"Truncate", false}},
      .shape = cast_shape,
      .gradient = [](const GradientContext& context) -> Values {
        // Integers have a gradient only where they stand for reals: see Trait::straight_through.
        return {cast(context.grad(), is_integer(context.input_type(0)) ? float32 : context.input_type(0))};
      },
  });
}

}  // namespace internal
}  // namespace engine
