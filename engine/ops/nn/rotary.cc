// Rotary position embedding, as a composite.
#include <cmath>

#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/coarse.h"
#include "engine/ops/composite.h"
#include "engine/ops/nn/attributes.h"
#include "engine/ops/nn/register.h"
#include "engine/ops/nn/transformer.h"
#include "engine/ops/precision.h"

namespace engine {
namespace internal {
namespace {

// How many elements of a row are rotated, or -1.
int64_t rotated_width(const NodeView& node) {
  const int64_t entries = merge_shapes(node.input_shape(1), node.input_shape(2))[-1];
  return node.attr<bool>("per_element") ? entries : multiply_dims(entries, 2);
}

void rotary_shape(ShapeContext& context) {
  const Shape &x = context.input_shape(0), table = merge_shapes(context.input_shape(1), context.input_shape(2));
  require_min_rank(x, 1, "the input");
  require_min_rank(table, 1, "the cosines");
  const int64_t width = rotated_width(context);
  require(width < 0 || width % 2 == 0, "{} elements do not make pairs", width);
  require(x[-1] < 0 || width <= x[-1], "the angles are for {} elements, but a head has {}", width, x[-1]);
  bool fits = !x.has_rank() || table.rank() <= x.rank();
  for (int axis = -2; fits && axis >= -table.rank(); --axis)
    fits = table[axis] == 1 || dims_agree(table[axis], x[axis]);
  require(fits, "angles of shape {} do not broadcast to the rows of {}", table, x);
  context.set_output(x);
}

Values lower_rotary(const LowerContext& context) {
  const bool interleaved = context.attr<bool>("interleaved"), per_element = context.attr<bool>("per_element");
  const Value &x = context.input(0), entries = dimension(context.input(1), -1);
  const Value pairs = per_element ? floordiv(entries, 2) : entries, width = pairs * 2;
  const auto member = [&](const Value& row, int which) {
    const Slice half = which == 0 ? Slice{0, pairs} : Slice{pairs, width};
    return index(row, {ellipsis, interleaved ? Slice{which, width, 2} : half});
  };
  const auto entry = [&](int table, int which) {
    return per_element ? member(context.input(table), which) : context.input(table);
  };
  const Value a = member(x, 0), b = member(x, 1);
  const Values turned = {a * entry(1, 0) - b * entry(2, 0), b * entry(1, 1) + a * entry(2, 1)};
  const Value y =
      interleaved ? reshape(stack(turned, -1), shape(index(x, {ellipsis, Slice{0, width}}))) : concat(turned, -1);
  if (x.shape()[-1] >= 0 && x.shape()[-1] == rotated_width(context)) return {y};
  return {concat({y, index(x, {ellipsis, Slice{width}})}, -1)};
}

// The adjoint of a rotation is the rotation back.
Values rotary_gradient(const GradientContext& context) {
  if (context.needs(1) || context.needs(2) || context.attr<bool>("per_element")) {
    return differentiate_by_lowering({.lower = lower_rotary}).gradient(context);
  }
  return {make_op("RotaryEmbedding", {context.grad(), context.input(1), -context.input(2)},
                  attrs_for("RotaryEmbedding", context))};
}

}  // namespace

void register_rotary_ops(OpRegistry& registry) {
  registry.add(computed_in_float32(coarse_op({.signature = "RotaryEmbedding<T: float>(x: T, cos: T, sin: T) -> (y: T)",
                                              .attrs = {{"interleaved", false}, {"per_element", false}},
                                              .shape = rotary_shape,
                                              .gradient = rotary_gradient,
                                              .lower = lower_rotary})));
}

}  // namespace internal

namespace nn {

using namespace internal;

RotaryAngles rotary_angles(const Operand& positions, int64_t width, const RotaryAnglesOptions& options) {
  const Value places = convert_to_tensor(positions);
  constexpr int64_t kWidest = 1 << 20;
  check_call(width > 0 && width % 2 == 0 && width <= kWidest, "the width must be even and in [2, {}], not {}", kWidest,
             width);
  check_call(options.base > 0, "the base must be positive, not {}", options.base);
  check_call(is_floating(options.dtype), "angles need a floating-point type, not {}", options.dtype);
  const Composite composite(places, options.name, "rotary_angles");
  std::vector<double> frequencies;
  for (int64_t i = 0; i < width; i += 2) {
    frequencies.push_back(std::pow(options.base, -static_cast<double>(i) / static_cast<double>(width)));
  }
  const DType wide = compute_type(options.dtype);
  const Value angles = expand_dims(cast(places, wide), -1) * Tensor(frequencies).cast(wide);
  const Values both = composite.results({cast(cos(angles), options.dtype), cast(sin(angles), options.dtype)});
  return {both[0], both[1]};
}

Value rotary_embedding(const Operand& x, const Operand& cos, const Operand& sin, const RotaryOptions& options) {
  const Value input = convert_to_tensor(x);
  check_call(is_floating(input.dtype()), "rotary_embedding needs floating-point numbers, not {}", input.dtype());
  check_call(input.shape().is_compatible_with(Shape::unknown(4)),
             "rotary_embedding needs an input of rank 4, with a batch, heads, a length and a size, not {}",
             input.shape());
  const Composite composite(input, options.name, "rotary_embedding");
  const auto for_every_head = [&](const Operand& operand) {
    const Value table = widened_for(input.dtype(), operand);
    check_call(!table.shape().has_rank() || table.shape().rank() == 2 || table.shape().rank() == 3,
               "cos and sin must have the shape [length, width / 2] or [batch, length, width / 2], not {}",
               table.shape());
    return expand_dims(table, options.layout == HeadLayout::heads_first ? -3 : -2);
  };
  const bool is_narrow = compute_type(input.dtype()) != input.dtype();
  const Value y = make_op("RotaryEmbedding", {widened(input), for_every_head(cos), for_every_head(sin)},
                          {{"interleaved", options.interleaved}}, is_narrow ? "" : composite.result_name());
  return is_narrow ? composite.result(y, input.dtype()) : y;
}

}  // namespace nn
}  // namespace engine
