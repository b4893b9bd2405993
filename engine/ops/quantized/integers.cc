// Rounding to integers and back, and their exact product. A gradient passes straight through the rounding.
#include "engine/ops/quantized/integers.h"

#include "engine/array.h"
#include "engine/graph/traits.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/ops/coarse.h"
#include "engine/ops/math/broadcast.h"
#include "engine/ops/precision.h"
#include "engine/ops/quantized/register.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

void require_broadcast_to(const Shape& part, const Shape& whole, std::string_view what) {
  if (!part.has_rank() || !whole.has_rank()) return;
  bool fits = part.rank() <= whole.rank();
  for (int back = 1; fits && back <= part.rank(); ++back)
    fits = part[-back] == 1 || dims_agree(part[-back], whole[-back]);
  require(fits, "{} has the shape {}, which cannot be broadcast to {}", what, part, whole);
}

void linear_shape(ShapeContext& context) {
  require_broadcast_to(context.input_shape(1), context.input_shape(0), "the scale");
  require_broadcast_to(context.input_shape(2), context.input_shape(0), "the zero point");
  same_shape(context);
}

struct Range {
  double low, high;
};

Range range_of(const NodeView& node) {
  const DType type = node.output_type();
  const int64_t most = 8 * static_cast<int64_t>(size_of(type)), given = node.attr<int64_t>("bits");
  require(given >= 0 && given <= most, "{} does not hold {} bits", type, given);
  const auto count = static_cast<double>(int64_t{1} << (given == 0 ? most : given));
  return type == uint8 || type == uint16 ? Range{0, count - 1} : Range{-count / 2, count / 2 - 1};
}

// The quotient is rounded to the type of x, as ONNX says, and the rest is exact.
Value unclipped(const Value& x, const Value& scale, const Value& zero_point) {
  const Value quotient = widened(x / scale);
  return round(quotient) + cast(zero_point, quotient.dtype());
}

Values lower_quantize(const LowerContext& context) {
  const Range range = range_of(context);
  const Value rounded = unclipped(context.input(0), context.input(1), context.input(2));
  return {cast(minimum(maximum(rounded, range.low), range.high), context.output_type())};
}

// As PyTorch's fake quantization: nothing passes where the result was clipped.
Values quantize_gradient(const GradientContext& context) {
  const Range range = range_of(context);
  const Value x = context.input(0), scale = context.input(1), rounded = unclipped(x, scale, context.input(2));
  const Value grad = cast(context.grad(), rounded.dtype()) / widened(scale);
  const Value passed = where(rounded >= range.low && rounded <= range.high, grad, 0);
  return {cast(passed, x.dtype()),
          context.needs(1) ? cast(unbroadcast(-passed * widened(x) / widened(scale), scale), x.dtype()) : Value()};
}

Value centered(const Value& x, const Value& zero_point, DType type) { return cast(x, type) - cast(zero_point, type); }

Values lower_dequantize(const LowerContext& context) {
  const Value scale = widened(context.input(1));
  return {cast(centered(context.input(0), context.input(2), scale.dtype()) * scale, context.output_type())};
}

Values dequantize_gradient(const GradientContext& context) {
  const Value grad = widened(context.grad()), scale = context.input(1);
  Values grads(2);
  if (context.needs(0)) grads[0] = cast(grad * widened(scale), float32);
  if (context.needs(1)) {
    grads[1] = cast(unbroadcast(grad * centered(context.input(0), context.input(2), grad.dtype()), scale),  //
                    scale.dtype());
  }
  return grads;
}

Values lower_dynamic_quantize(const LowerContext& context) {
  const Value& x = context.input();
  const Value low = minimum(reduce_min(x), 0), high = maximum(reduce_max(x), 0);
  const Value step = (high - low) / 255, scale = where(equal(step, 0), 1, step);
  const auto to_byte = [](const Value& value) { return cast(minimum(maximum(value, 0), 255), uint8); };
  const Value zero_point = to_byte(round(-low / scale));
  return {to_byte(unclipped(x, scale, zero_point)), scale, zero_point};
}

void integer_matmul_shape(ShapeContext& context) {
  Shape a = context.input_shape(0), b = context.input_shape(1);
  require_min_rank(a, 2, "the first operand");
  require_min_rank(b, 2, "the second operand");
  merge_dims(a[-1], b[-2], "the inner dimensions");
  context.set_output(concat_shapes(broadcast_shapes(sub_shape(a, 0, -2), sub_shape(b, 0, -2)), {a[-2], b[-1]}));
  a.set(-1, 1);
  b.set(-2, 1);
  require_broadcast_to(context.input_shape(2), a, "the first zero point");
  require_broadcast_to(context.input_shape(3), b, "the second zero point");
}

Values integer_matmul_gradient(const GradientContext& context) {
  const auto factor = [&](int index) { return centered(context.input(index), context.input(index + 2), float32); };
  Values grads(2);
  if (context.needs(0))
    grads[0] = unbroadcast(matmul(context.grad(), factor(1), {.transpose_b = true}), context.input(0));
  if (context.needs(1))
    grads[1] = unbroadcast(matmul(factor(0), context.grad(), {.transpose_a = true}), context.input(1));
  return grads;
}

}  // namespace

Value linear_quantize(const Value& x, const Value& scale, const Value& zero_point, int bits) {
  return make_op("LinearQuantize", {x, scale, zero_point}, {{"bits", bits}});
}

Value linear_dequantize(const Value& x, const Value& scale, const Value& zero_point) {
  return make_op("LinearDequantize", {x, scale, zero_point});
}

std::vector<Value> dynamic_quantize(const Value& x) { return make_operation("DynamicQuantize", {x}).outputs(); }

Value integer_matmul(const Value& a, const Value& b, const Value& a_zero_point, const Value& b_zero_point) {
  return make_op("IntegerMatMul", {a, b, a_zero_point, b_zero_point});
}

void register_integer_ops(OpRegistry& registry) {
  // These two are lowered at once, so that layouts pass through their element-wise parts.
  registry.add(coarse_op({.signature = "LinearQuantize<T: float, Q: int8|uint8|int16|uint16|int32>"
                                       "(x: T, scale: T, zero_point: Q) -> (y: Q)",
                          .attrs = {{"bits", 0}},
                          .shape =
                              [](ShapeContext& context) {
                                range_of(context);
                                linear_shape(context);
                              },
                          .gradient = quantize_gradient,
                          .lower = lower_quantize,
                          .lowers_any_shape = true,
                          .traits = Trait::straight_through}));
  registry.add(coarse_op({.signature = "LinearDequantize<T: float, Q: int8|uint8|int16|uint16|int32>"
                                       "(x: Q, scale: T, zero_point: Q) -> (y: T)",
                          .shape = linear_shape,
                          .gradient = dequantize_gradient,
                          .lower = lower_dequantize,
                          .lowers_any_shape = true}));
  // The scale counts as a constant, since those who divide by it here multiply by it later.
  registry.add(coarse_op({.signature = "DynamicQuantize(x: float32) -> (y: uint8, scale: float32, zero_point: uint8)",
                          .shape =
                              [](ShapeContext& context) {
                                scalar_shape(context);
                                same_shape(context);
                              },
                          .gradient = [](const GradientContext& context) -> Values {
                            return {context.has_grad(0) ? context.grad() / context.output(1) : Value()};
                          },
                          .lower = lower_dynamic_quantize,
                          .traits = Trait::straight_through}));
  registry.add(coarse_op({.signature = "IntegerMatMul<Ta: int8|uint8, Tb: int8|uint8>"
                                       "(a: Ta, b: Tb, a_zero_point: Ta, b_zero_point: Tb) -> (product: int32)",
                          .shape = integer_matmul_shape,
                          .gradient = integer_matmul_gradient,
                          .lower = [](const LowerContext& context) -> Values {
                            return {matmul(centered(context.input(0), context.input(2), int32),
                                           centered(context.input(1), context.input(3), int32))};
                          },
                          .traits = Trait::straight_through}));
}

}  // namespace engine::internal
