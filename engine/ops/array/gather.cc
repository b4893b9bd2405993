// Reading slices by index.
#include "engine/ops/array/gather.h"

#include "engine/graph/deferred.h"
#include "engine/graph/traits.h"
#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/array/families.h"

namespace engine::internal {
namespace {

void gather_rule(ShapeContext& context) {
  const Shape& params = context.input_shape(0);
  const Shape& indices = context.input_shape(1);
  require_min_rank(params, 1, "params");
  const std::optional<GatherAxes> axes = gather_axes(context);
  if (!axes) return;
  const Shape batch = merge_shapes(sub_shape(params, 0, axes->batch_dims), sub_shape(indices, 0, axes->batch_dims));
  const Shape outer = concat_shapes(batch, sub_shape(params, axes->batch_dims, axes->axis));
  const Shape picked = concat_shapes(outer, sub_shape(indices, axes->batch_dims));
  context.set_output(concat_shapes(picked, sub_shape(params, axes->axis + 1)));
}

// Views params as [batch, outer, rows, inner], and sums over the rows of all the batch's items at once.
Value general_gather_gradient(const GradientContext& context) {
  const Value dims = shape(context.input(0));
  const Value indices = cast(context.input(1), int32);
  const Value batch_dims = wrap_axes(constant(context.attr<int64_t>("batch_dims")), rank(indices));
  const Value axis = wrap_axes(reshape(context.input(2), {}), size(dims));
  const Value batch = reduce_prod(index(dims, {Slice{0, batch_dims}}));
  const Value outer = reduce_prod(index(dims, {Slice{batch_dims, axis}}));
  const Value rows = index(dims, {axis});
  const Value inner = reduce_prod(index(dims, {Slice{axis + 1}}));
  const Value picks = reduce_prod(index(shape(indices), {Slice{batch_dims}}));

  const Value slices = transpose(reshape(context.grad(), {batch, outer, picks, inner}), {0, 2, 1, 3});
  const Value segments = reshape(indices, {batch, picks}) + expand_dims(range(batch) * rows, 1);
  const Value sums = reshape(unsorted_segment_sum(slices, segments, batch * rows), {batch, rows, outer, inner});
  return reshape(transpose(sums, {0, 2, 1, 3}), dims);
}

Values gather_gradient(const GradientContext& context) {
  const bool old = context.input_count() == 2;
  const std::optional<int64_t> axis = old ? 0 : context.integer(2);
  const bool first_axis = axis == 0 || (context.input_shape(0).has_rank() && axis == -context.input_shape(0).rank());
  if (!old && (!first_axis || context.attr<int64_t>("batch_dims") != 0)) return {general_gather_gradient(context)};
  // Optimizers recognise this one node as a sparse gradient. For them it need not even run in eager mode.
  const Node& source = *context.node().inputs[0].node;
  if (source.graph == nullptr && has_trait(source, Trait::variable_read)) {
    const Value rows = constant(context.input_shape(0)[0]);
    return {defer_op("UnsortedSegmentSum", {identity(context.grad()), context.input(1), rows})};
  }
  return {unsorted_segment_sum(context.grad(), context.input(1), dimension(context.input(0), 0))};
}

void gather_nd_rule(ShapeContext& context) {
  ignores_bad_indices(context);
  const Shape& params = context.input_shape(0);
  const Shape& indices = context.input_shape(1);
  require_min_rank(params, 1, "params");
  require_min_rank(indices, 1, "the indices");
  const int64_t depth = indices[-1];
  if (depth < 0 || !params.has_rank()) return;
  require(depth <= params.rank(), "indices of {} coordinates are too deep for the shape {}", depth, params);
  context.set_output(concat_shapes(sub_shape(indices, 0, -1), sub_shape(params, static_cast<int>(depth))));
}

Values gather_nd_gradient(const GradientContext& context) {
  Attrs attrs;
  if (ignores_bad_indices(context)) attrs = {{"bad_indices_policy", "IGNORE"}};
  // To TensorFlow's ScatterNd, a vector of indices is a list of places and not one place.
  const bool may_be_one_place = context.input_shape(1).rank() < 2;
  const auto listed = [&](const Value& value) { return may_be_one_place ? expand_dims(value, 0) : value; };
  return {make_op("ScatterNd",
                  {listed(context.input(1)), listed(context.grad()), shape(context.input(0), context.input_type(1))},
                  attrs)};
}

}  // namespace

std::optional<GatherAxes> gather_axes(const NodeView& view) {
  if (view.input_count() == 2) return GatherAxes();
  const int rank = view.input_shape(0).rank();
  const int index_rank = view.input_shape(1).rank();
  const std::optional<int> axis = listed_axis(view, 2, rank);
  if (!axis || index_rank < 0) return std::nullopt;
  const int64_t given = view.attr<int64_t>("batch_dims");
  require(given >= -index_rank && given <= index_rank, "batch_dims {} is out of range for indices of rank {}", given,
          index_rank);
  const int batch_dims = static_cast<int>(given < 0 ? given + index_rank : given);
  require(batch_dims < rank, "params of rank {} cannot have {} batch dimensions", rank, batch_dims);
  require(*axis >= batch_dims, "axis {} is among the {} batch dimensions", *axis, batch_dims);
  return GatherAxes{batch_dims, *axis};
}

void fail_on_index(int64_t position, const std::vector<int64_t>& tuple, const Shape& bounds) {
  if (bounds.rank() == 1) fail("index {}, at position {}, is not in [0, {})", tuple[0], position, bounds[0]);
  fail("index {}, at position {}, is outside the shape {}", list_text(tuple), position, bounds);
}

bool ignores_bad_indices(const NodeView& view) {
  const auto& policy = view.attr<std::string>("bad_indices_policy");
  require(policy.empty() || policy == "DEFAULT" || policy == "ERROR" || policy == "IGNORE",
          "the attribute 'bad_indices_policy' must be DEFAULT, ERROR or IGNORE");
  return policy == "IGNORE";
}

void register_gather_ops(OpRegistry& registry) {
  registry.add(
      {.signature = "Gather<Tparams: any, Tindices: index>(params: Tparams, indices: Tindices) -> (output: Tparams)",
       .attrs = {{"validate_indices", true}},
       .shape = gather_rule,
       .gradient = gather_gradient,
       .moves_elements = true});
  registry.add({.signature = "GatherV2<Tparams: any, Tindices: index, Taxis: index>"
                             "(params: Tparams, indices: Tindices, const axis: Taxis) -> (output: Tparams)",
                .attrs = {{"batch_dims", 0}},
                .shape = gather_rule,
                .gradient = gather_gradient,
                .moves_elements = true});
  registry.add(
      {.signature = "GatherNd<Tparams: any, Tindices: index>(params: Tparams, indices: Tindices) -> (output: Tparams)",
       .attrs = {{"bad_indices_policy", ""}},
       .shape = gather_nd_rule,
       .gradient = gather_nd_gradient,
       .moves_elements = true});
}

}  // namespace engine::internal

namespace engine {

using internal::make_op;

Value gather(const Operand& params, const Operand& indices, const GatherOptions& options) {
  Operand axis = options.axis.value_or(options.batch_dims);
  if (!options.axis && options.batch_dims < 0) axis = rank(indices) + options.batch_dims;
  return make_op("GatherV2", {params, indices, axis}, {{"batch_dims", options.batch_dims}}, options.name);
}

Value gather_nd(const Operand& params, const Operand& indices, std::string_view name) {
  return make_op("GatherNd", {params, indices}, {}, name);
}

}  // namespace engine
