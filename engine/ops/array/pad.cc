// Padding with a constant or a mirror image.
#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/array/families.h"

namespace engine::internal {
namespace {

void pad_rule(ShapeContext& context) {
  if (context.input_count() > 2) with_rank(context.input_shape(2), 0, "the constant");
  int rank = context.input_shape(0).rank();
  const Integers amounts = listed_pairs(context, 1, rank, "the paddings");
  Shape result = Shape::unknown(rank);
  for (int64_t i = 0; i < rank; ++i) {
    result.set(i, add_dims(context.input_shape(0)[i], add_dims(amounts[2 * i], amounts[2 * i + 1])));
  }
  context.set_output(result);
}

Values pad_gradient(const GradientContext& context) {
  const Value paddings = context.input(1);
  Values grads = {slice(context.grad(), index(paddings, {Slice{}, 0}), shape(context.input(), paddings.dtype())), {}};
  if (context.input_count() > 2 && context.needs(2)) {
    grads.push_back(reduce_sum(context.grad() * pad(zeros_like(context.input()), paddings, {.constant_values = 1})));
  }
  return grads;
}

// How many elements at the edge the mirror image leaves out.
int64_t skipped_edge(const NodeView& view) {
  const auto& mode = view.attr<std::string>("mode");
  require(mode == "REFLECT" || mode == "SYMMETRIC", "the attribute 'mode' must be REFLECT or SYMMETRIC");
  return mode == "REFLECT" ? 1 : 0;
}

void require_room_to_mirror(const NodeView& view, const Shape& inner) {
  const int64_t skipped = skipped_edge(view);
  const Integers amounts = view.integers(1).value_or(Integers());
  for (int64_t i = 0; i < std::ssize(amounts); ++i) {
    const int64_t length = inner[i / 2];
    require(length < 0 || amounts[i] == 0 || amounts[i] <= length - skipped,
            "axis {} of {} is too short to mirror {} elements", i / 2, inner, amounts[i]);
  }
}

void mirror_pad_rule(ShapeContext& context) {
  pad_rule(context);
  require_room_to_mirror(context, context.input_shape(0));
}

void mirror_pad_grad_rule(ShapeContext& context) {
  int rank = context.input_shape(0).rank();
  const Integers amounts = listed_pairs(context, 1, rank, "the paddings");
  Shape inner = Shape::unknown(rank);
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t length = context.input_shape(0)[i];
    const int64_t added = add_dims(amounts[2 * i], amounts[2 * i + 1]);
    if (length < 0 || added < 0) continue;
    require(added <= length, "axis {} of {} is shorter than its padding of {}", i, context.input_shape(0), added);
    inner.set(i, length - added);
  }
  require_room_to_mirror(context, inner);
  context.set_output(inner);
}

// Folds the margins of one axis after another back onto the elements that they mirror.
Values lower_mirror_pad_grad(const LowerContext& context) {
  const Integers amounts = *context.integers(1);
  const int64_t skipped = skipped_edge(context);
  Value folded = context.input();
  for (int64_t axis = 0; axis < context.output_shape().rank(); ++axis) {
    const int64_t before = amounts[2 * axis];
    const int64_t after = amounts[2 * axis + 1];
    if (before == 0 && after == 0) continue;
    const int64_t length = context.output_shape()[axis];
    const Values parts = split(folded, Integers{before, length, after}, axis);
    const auto placed = [&](const Value& margin, int64_t first) {
      Integers paddings(amounts.size(), 0);
      paddings[2 * axis] = first;
      paddings[2 * axis + 1] = length - first - margin.shape()[axis];
      return pad(reverse(margin, axis), Tensor(paddings, context.input_shape(1)));
    };
    folded = parts[1];
    if (before > 0) folded = folded + placed(parts[0], skipped);
    if (after > 0) folded = folded + placed(parts[2], length - skipped - after);
  }
  return {folded};
}

}  // namespace

void register_pad_ops(OpRegistry& registry) {
  registry.add({.signature = "Pad<T: any, Tpaddings: index>(input: T, const paddings: Tpaddings) -> (output: T)",
                .shape = pad_rule,
                .gradient = pad_gradient,
                .moves_elements = true});
  registry.add({.signature = "PadV2<T: any, Tpaddings: index>"
                             "(input: T, const paddings: Tpaddings, constant_values: T) -> (output: T)",
                .shape = pad_rule,
                .gradient = pad_gradient,
                .moves_elements = true});
  registry.add({.signature = "MirrorPad<T: any, Tpaddings: index>(input: T, const paddings: Tpaddings) -> (output: T)",
                .attrs = {{"mode", Attr()}},
                .shape = mirror_pad_rule,
                .gradient = adjoint_gradient("MirrorPadGrad"),
                .moves_elements = true});
  registry.add(
      {.signature = "MirrorPadGrad<T: number, Tpaddings: index>(input: T, const paddings: Tpaddings) -> (output: T)",
       .attrs = {{"mode", Attr()}},
       .shape = mirror_pad_grad_rule,
       .gradient = adjoint_gradient("MirrorPad"),
       .lower = lower_mirror_pad_grad});
}

}  // namespace engine::internal

namespace engine {

using namespace internal;

Value pad(const Operand& tensor, const Operand& paddings, const PadOptions& options) {
  if (options.mode != PadMode::constant) {
    check_call(!options.constant_values.has_value(), "mirror padding takes no constant_values");
    const char* mode = options.mode == PadMode::reflect ? "REFLECT" : "SYMMETRIC";
    return make_op("MirrorPad", {tensor, paddings}, {{"mode", mode}}, options.name);
  }
  if (options.constant_values.has_value())
    return make_op("PadV2", {tensor, paddings, options.constant_values}, {}, options.name);
  return make_op("Pad", {tensor, paddings}, {}, options.name);
}

}  // namespace engine
