// Writing slices, by their coordinates, into zeros or into a copy of a tensor.
#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/array/families.h"
#include "engine/ops/array/gather.h"

namespace engine::internal {
namespace {

void set_scattered(ShapeContext& context, const Shape& target, const Shape& indices, const Shape& updates) {
  ignores_bad_indices(context);
  require_min_rank(target, 1, "the result");
  require_min_rank(indices, 1, "the indices");
  context.set_output(target);
  const int64_t depth = indices[-1];
  if (depth < 0 || !target.has_rank()) return;
  require(depth <= target.rank(), "indices of {} coordinates are too deep for the shape {}", depth, target);
  const Shape expected = concat_shapes(sub_shape(indices, 0, -1), sub_shape(target, static_cast<int>(depth)));
  require(updates.is_compatible_with(expected), "the updates must have shape {}, but have shape {}", expected, updates);
}

void scatter_nd_rule(ShapeContext& context) {
  set_scattered(context, context.listed_shape(2), context.input_shape(0), context.input_shape(1));
}

void tensor_scatter_rule(ShapeContext& context) {
  set_scattered(context, context.input_shape(0), context.input_shape(1), context.input_shape(2));
}

// Another op that takes coordinates, and treats those out of range as this one does.
Value with_same_policy(const GradientContext& context, const char* op, const Operands& inputs) {
  return make_op(op, inputs, ignores_bad_indices(context) ? Attrs{{"bad_indices_policy", "IGNORE"}} : Attrs());
}

Values scatter_nd_gradient(const GradientContext& context) {
  return {{}, with_same_policy(context, "GatherNd", {context.grad(), context.input(0)})};
}

Value read_back(const GradientContext& context, const Value& tensor) {
  return with_same_policy(context, "GatherNd", {tensor, context.input(1)});
}

Values update_gradient(const GradientContext& context) {
  const auto write = [&](const Value& tensor, const Value& updates) {
    return with_same_policy(context, "TensorScatterUpdate", {tensor, context.input(1), updates});
  };
  Values grads = {write(context.grad(), zeros_like(context.input(2))), {}};
  if (!context.needs(2)) return grads;
  // Of the updates to one place only the last counts. Scattering their numbers shows which that is.
  const Value index_dims = shape(context.input(1));
  const Value update_dims = index(index_dims, {Slice{0, -1}});
  const Value numbers = reshape(range(reduce_prod(update_dims)), update_dims);
  const Value places = zeros(index(shape(context.input(0)), {Slice{0, index(index_dims, {-1})}}), int32);
  const Value winners = read_back(context, write(expand_dims(places, -1), expand_dims(numbers, -1)));
  grads.push_back(keep_slices(equal(squeeze(winners, {-1}), numbers), read_back(context, context.grad())));
  return grads;
}

Values add_gradient(const GradientContext& context) { return {context.grad(), {}, read_back(context, context.grad())}; }

Values sub_gradient(const GradientContext& context) {
  return {context.grad(), {}, -read_back(context, context.grad())};
}

// Ties share the gradient equally.
Values extreme_gradient(const GradientContext& context) {
  const DType type = context.output_type();
  const Value kept = cast(equal(context.input(0), context.output()), type);
  const Value taken = cast(equal(context.input(2), read_back(context, context.output())), type);
  const Value share = context.grad() / with_same_policy(context, "TensorScatterAdd", {kept, context.input(1), taken});
  return {share * kept, {}, read_back(context, share) * taken};
}

}  // namespace

void register_scatter_nd_ops(OpRegistry& registry) {
  const Attrs attrs = {{"bad_indices_policy", ""}};
  registry.add({.signature = "ScatterNd<T: plain, Tindices: index>"
                             "(indices: Tindices, updates: T, const shape: Tindices) -> (output: T)",
                .attrs = attrs,
                .shape = scatter_nd_rule,
                .gradient = scatter_nd_gradient});
  const auto add = [&](std::string_view action, std::string_view types, GradientRule gradient) {
    registry.add({.signature = text("TensorScatter{}<T: {}, Tindices: index>"
                                    "(tensor: T, indices: Tindices, updates: T) -> (output: T)",
                                    action, types),
                  .attrs = attrs,
                  .shape = tensor_scatter_rule,
                  .gradient = std::move(gradient),
                  .moves_elements = action == "Update"});
  };
  add("Update", "any", update_gradient);
  add("Add", "plain", add_gradient);
  add("Sub", "number", sub_gradient);
  add("Min", "number", extreme_gradient);
  add("Max", "number", extreme_gradient);
}

}  // namespace engine::internal

namespace engine {

using internal::make_op;

Value scatter_nd(const Operand& indices, const Operand& updates, const Operand& shape, std::string_view name) {
  return make_op("ScatterNd", {indices, updates, shape}, {}, name);
}

Value tensor_scatter_nd_update(const Operand& tensor, const Operand& indices, const Operand& updates,
                               std::string_view name) {
  return make_op("TensorScatterUpdate", {tensor, indices, updates}, {}, name);
}

Value tensor_scatter_nd_add(const Operand& tensor, const Operand& indices, const Operand& updates,
                            std::string_view name) {
  return make_op("TensorScatterAdd", {tensor, indices, updates}, {}, name);
}

Value tensor_scatter_nd_sub(const Operand& tensor, const Operand& indices, const Operand& updates,
                            std::string_view name) {
  return make_op("TensorScatterSub", {tensor, indices, updates}, {}, name);
}

}  // namespace engine
