// The ops that join two parts into a complex number, and those that give a part, the modulus or the argument.
#include <limits>

#include "engine/complex.h"
#include "engine/graph/operand_types.h"
#include "engine/ops/complex/forms.h"
#include "engine/ops/math/broadcast.h"
#include "engine/ops/math/rules.h"

namespace engine {

using namespace internal;

namespace {

Value real_result(std::string_view op, const Value& z, std::string_view name) {
  return make_op(op, {z}, {{"Tout", real_type(z.dtype())}}, name);
}

}  // namespace

Value make_complex(const Operand& real, const Operand& imag, std::string_view name) {
  OperandTypes types;
  at_call_site([&] {
    types.include(real);
    types.include(imag);
  });
  return make_op("Complex", {real, imag}, {{"Tout", complex_type(types.choose(kWideFloats))}}, name);
}

Value real(const Operand& z, std::string_view name) {
  const Value input = convert_to_tensor(z);
  return is_complex(input.dtype()) ? real_result("Real", input, name) : cast(input, input.dtype(), name);
}

Value imag(const Operand& z, std::string_view name) {
  const Value input = convert_to_tensor(z);
  return is_complex(input.dtype()) ? real_result("Imag", input, name) : zeros_like(input, input.dtype(), name);
}

Value conj(const Operand& z, std::string_view name) {
  const Value input = convert_to_tensor(z);
  return is_complex(input.dtype()) ? make_op("Conj", {input}, {}, name) : cast(input, input.dtype(), name);
}

Value angle(const Operand& z, std::string_view name) {
  const Value input = convert_to_tensor(z);
  return is_complex(input.dtype()) ? real_result("Angle", input, name) : atan2(0, input, name);
}

Value adjoint(const Operand& matrices, std::string_view name) {
  const Value input = convert_to_tensor(matrices);
  const Composite composite(input, name, "adjoint");
  return matrix_transpose(conj(input), composite.result_name());
}

namespace internal {
namespace {

void check_precision(DType whole, DType part) {
  require(real_type(whole) == part, "the parts of {} are {}, not {}", whole, real_type(whole), part);
}

void complex_shape(ShapeContext& context) {
  check_precision(context.output_type(), context.input_type(0));
  broadcast_shape(context);
}

void part_shape(ShapeContext& context) {
  check_precision(context.attr<DType>("T"), context.output_type());
  same_shape(context);
}

// The last axis that the two parts take must fit within the highest rank.
Value with_room(const Value& x) { return x.shape().rank() < Shape::kMaxRank ? x : reshape(x, {-1}); }
Value in_shape(const Value& x, const Shape& shape) { return x.shape() == shape ? x : reshape(x, shape); }

Values lower_complex(const LowerContext& context) {
  const Shape& shape = context.output_shape();
  Operands parts;
  for (const Value& part : context.inputs())
    parts.emplace_back(with_room(part.shape() == shape ? part : broadcast_to(part, shape)));
  return {in_shape(bitcast(stack(parts, -1), context.output_type()), shape)};
}

// Between two lowered ops the parts are never interleaved, so a whole formula can be one fused chain.
template <int kPart>
Values lower_part(const LowerContext& context) {
  const Output z = Access::output(context.input());
  // The inputs of an eager node may be gone, and a constant's need not be computed.
  if (z.node->graph != nullptr && z.node->type == "Bitcast" && !z.info().value.has_value()) {
    const Node& pairs = *z.node->inputs[0].node;
    if (pairs.type == "Pack" && pairs.attr<int64_t>("axis") == -1 && pairs.input(0).dtype == context.output_type())
      return {Access::value(pairs.inputs[kPart])};
  }
  const Value pairs = bitcast(with_room(context.input()), context.output_type());
  return {in_shape(index(pairs, {ellipsis, kPart}), context.output_shape())};
}

Values complex_gradient(const GradientContext& context) {
  const Value x = context.input(0), y = context.input(1), grad = context.grad();
  return {context.needs(0) ? unbroadcast(real(grad), x, y) : Value(),
          context.needs(1) ? unbroadcast(imag(grad), y, x) : Value()};
}

Values modulus_gradient(const GradientContext& context) {
  const Value z = context.input(), radius = context.output(), grad = context.grad();
  return {make_complex(grad * divide_no_nan(real(z), radius), grad * divide_no_nan(imag(z), radius))};
}

Values angle_gradient(const GradientContext& context) {
  const Value z = context.input(), radius = abs(z), grad = divide_no_nan(context.grad(), radius);
  return {make_complex(-grad * divide_no_nan(imag(z), radius), grad * divide_no_nan(real(z), radius))};
}

}  // namespace

Value hypotenuse(const Value& x, const Value& y) {
  const Value a = abs(x), b = abs(y), longer = maximum(a, b), ratio = divide_no_nan(minimum(a, b), longer);
  return where(is_inf(a) || is_inf(b), std::numeric_limits<double>::infinity(), longer * sqrt(1 + square(ratio)));
}

void register_complex_part_ops(OpRegistry& registry) {
  registry.add({.signature = "Complex<T: float32|float64, Tout: complex = complex64>(real: T, imag: T) -> (out: Tout)",
                .shape = complex_shape,
                .gradient = complex_gradient,
                .lower = lower_complex});
  registry.add({.signature = "Conj<T: complex>(input: T) -> (output: T)",
                .shape = same_shape,
                .gradient = [](const GradientContext& context) -> Values { return {conj(context.grad())}; },
                .lower = [](const LowerContext& context) -> Values {
                  return {make_complex(real(context.input()), -imag(context.input()))};
                }});
  const auto add = [&](std::string_view name, std::string_view output, GradientRule gradient, Lowering lower) {
    registry.add(
        {.signature = text("{}<T: complex, Tout: float32|float64 = float32>(input: T) -> ({}: Tout)", name, output),
         .shape = part_shape,
         .gradient = std::move(gradient),
         .lower = std::move(lower)});
  };
  add(
      "Real", "output", [](const GradientContext& context) { return Values{make_complex(context.grad(), 0)}; },
      lower_part<0>);
  add(
      "Imag", "output", [](const GradientContext& context) { return Values{make_complex(0, context.grad())}; },
      lower_part<1>);
  add("ComplexAbs", "y", modulus_gradient,
      [](const LowerContext& context) { return Values{hypotenuse(real(context.input()), imag(context.input()))}; });
  add("Angle", "output", angle_gradient,
      [](const LowerContext& context) { return Values{atan2(imag(context.input()), real(context.input()))}; });
}

}  // namespace internal
}  // namespace engine
