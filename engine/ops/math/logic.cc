// Comparisons, logic on booleans and on bits, and selection.
#include <algorithm>

#include "engine/ops/math/broadcast.h"
#include "engine/ops/math/rules.h"

namespace engine {

using internal::make_op;

Value equal(const Operand& x, const Operand& y, std::string_view name) { return make_op("Equal", {x, y}, {}, name); }
Value not_equal(const Operand& x, const Operand& y, std::string_view name) {
  return make_op("NotEqual", {x, y}, {}, name);
}
Value less(const Operand& x, const Operand& y, std::string_view name) { return make_op("Less", {x, y}, {}, name); }
Value less_equal(const Operand& x, const Operand& y, std::string_view name) {
  return make_op("LessEqual", {x, y}, {}, name);
}
Value greater(const Operand& x, const Operand& y, std::string_view name) {
  return make_op("Greater", {x, y}, {}, name);
}
Value greater_equal(const Operand& x, const Operand& y, std::string_view name) {
  return make_op("GreaterEqual", {x, y}, {}, name);
}
Value logical_and(const Operand& x, const Operand& y, std::string_view name) {
  return make_op("LogicalAnd", {x, y}, {}, name);
}
Value logical_or(const Operand& x, const Operand& y, std::string_view name) {
  return make_op("LogicalOr", {x, y}, {}, name);
}
Value bitwise_and(const Operand& x, const Operand& y, std::string_view name) {
  return make_op("BitwiseAnd", {x, y}, {}, name);
}
Value bitwise_or(const Operand& x, const Operand& y, std::string_view name) {
  return make_op("BitwiseOr", {x, y}, {}, name);
}
Value bitwise_xor(const Operand& x, const Operand& y, std::string_view name) {
  return make_op("BitwiseXor", {x, y}, {}, name);
}
Value left_shift(const Operand& x, const Operand& y, std::string_view name) {
  return make_op("LeftShift", {x, y}, {}, name);
}
Value right_shift(const Operand& x, const Operand& y, std::string_view name) {
  return make_op("RightShift", {x, y}, {}, name);
}
Value is_nan(const Operand& x, std::string_view name) { return make_op("IsNan", {x}, {}, name); }
Value is_inf(const Operand& x, std::string_view name) { return make_op("IsInf", {x}, {}, name); }
Value is_finite(const Operand& x, std::string_view name) { return make_op("IsFinite", {x}, {}, name); }
Value logical_not(const Operand& x, std::string_view name) { return make_op("LogicalNot", {x}, {}, name); }
Value invert(const Operand& x, std::string_view name) { return make_op("Invert", {x}, {}, name); }

Value logical_xor(const Operand& x, const Operand& y, std::string_view name) {
  return make_op("NotEqual", {x, y}, {{"T", boolean}}, name);
}

Value where(const Operand& condition, const Operand& x, const Operand& y, std::string_view name) {
  return make_op("SelectV2", {condition, x, y}, {}, name);
}

namespace internal {
namespace {

OpDef plain_op(std::string signature) {
  return {.signature = std::move(signature), .shape = broadcast_shape, .gradient = no_gradient};
}

OpDef lowered_op(std::string signature, Lowering lower, Attrs attrs = {}) {
  OpDef def = plain_op(std::move(signature));
  def.attrs = std::move(attrs);
  def.lower = std::move(lower);
  def.lowers_any_shape = true;
  return def;
}

// Python's `==` allows shapes that do not broadcast, and then gives a single boolean.
void equality_shape(ShapeContext& context) {
  const Shape &x = context.input_shape(0), &y = context.input_shape(1);
  if (!context.attr<bool>("incompatible_shape_error")) {
    bool certain = true;
    for (int back = std::min(x.rank(), y.rank()); back > 0; --back) {
      if (x[-back] == 1 || y[-back] == 1) continue;
      if (!dims_agree(x[-back], y[-back])) return context.set_output(Shape());
      certain = certain && x[-back] >= 0 && y[-back] >= 0;
    }
    if (!certain) return;
  }
  broadcast_shape(context);
}

Values select_v2_gradient(const GradientContext& context) {
  const Value condition = context.input(0), x = context.input(1), y = context.input(2), grad = context.grad();
  return {Value(), context.needs(1) ? unbroadcast(where(condition, grad, 0), x) : Value(),
          context.needs(2) ? unbroadcast(where(condition, 0, grad), y) : Value()};
}

// The old op does not broadcast, but its condition may be a scalar, or a vector that chooses whole rows.
void select_shape(ShapeContext& context) {
  const Shape& condition = context.input_shape(0);
  Shape shape = merge_shapes(context.input_shape(1), context.input_shape(2));
  if (condition.rank() == 1 && shape.rank() != 0) {
    shape.set(0, merge_dims(condition[0], shape[0], "the length of the condition and the number of rows"));
  } else if (condition.rank() > 0) {
    shape = merge_shapes(shape, condition);
  }
  context.set_output(shape);
}

Values select_gradient(const GradientContext& context) {
  const Value condition = context.input(0), grad = context.grad(), zeros = zeros_like(grad);
  return {Value(), make_op("Select", {condition, grad, zeros}), make_op("Select", {condition, zeros, grad})};
}

Values lower_select(const LowerContext& context) {
  Shape aligned = context.input_shape(0);
  while (aligned.rank() < context.output_shape().rank()) aligned.push_back(1);
  return {where(reshape(context.input(0), aligned), context.input(1), context.input(2))};
}

void add_comparisons(OpRegistry& registry) {
  for (const char* name : {"Equal", "NotEqual"}) {
    registry.add({
        .signature = text("{}<T: plain|string>(x: T, y: T) -> (z: bool)", name),
        .attrs = {{"incompatible_shape_error", true}},
        .shape = equality_shape,
        .gradient = no_gradient,
    });
  }
  registry.add(plain_op("Less<T: number>(x: T, y: T) -> (z: bool)"));
  registry.add(plain_op("LessEqual<T: number>(x: T, y: T) -> (z: bool)"));
  registry.add(lowered_op("Greater<T: number>(x: T, y: T) -> (z: bool)",
                          [](const LowerContext& context) -> Values { return {context.input(1) < context.input(0)}; }));
  registry.add(
      lowered_op("GreaterEqual<T: number>(x: T, y: T) -> (z: bool)",
                 [](const LowerContext& context) -> Values { return {context.input(1) <= context.input(0)}; }));
  registry.add(lowered_op("ApproximateEqual<T: float>(x: T, y: T) -> (z: bool)",
                          [](const LowerContext& context) -> Values {
                            return {abs(context.input(0) - context.input(1)) <= context.attr<float>("tolerance")};
                          },
                          {{"tolerance", 1e-5f}}));
  for (const char* name : {"IsNan", "IsInf", "IsFinite"}) {
    registry.add(plain_op(text("{}<T: float>(x: T) -> (y: bool)", name)));
  }
}

}  // namespace

void register_logic_ops(OpRegistry& registry) {
  add_comparisons(registry);
  registry.add(plain_op("LogicalAnd(x: bool, y: bool) -> (z: bool)"));
  registry.add(plain_op("LogicalOr(x: bool, y: bool) -> (z: bool)"));
  registry.add(plain_op("LogicalNot(x: bool) -> (y: bool)"));
  for (const char* name : {"BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"}) {
    registry.add(plain_op(text("{}<T: integer>(x: T, y: T) -> (z: T)", name)));
  }
  registry.add(plain_op("Invert<T: integer>(x: T) -> (y: T)"));
  registry.add({
      .signature = "SelectV2<T: plain|string>(condition: bool, t: T, e: T) -> (output: T)",
      .shape = broadcast_shape,
      .gradient = select_v2_gradient,
      .moves_elements = true,
  });
  registry.add({
      .signature = "Select<T: plain|string>(condition: bool, t: T, e: T) -> (output: T)",
      .shape = select_shape,
      .gradient = select_gradient,
      .lower = lower_select,
  });
}

}  // namespace internal
}  // namespace engine
