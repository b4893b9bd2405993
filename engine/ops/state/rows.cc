// Reading and changing some rows of a variable, at a cost that does not depend on its size.
#include "engine/graph/infer.h"
#include "engine/graph/traits.h"
#include "engine/ops/state/handles.h"
#include "engine/ops/state/register.h"

namespace engine::internal {
namespace {

void scatter_shape(ShapeContext& context) {
  const Shape variable = variable_shape(context, 0, context.input_type(2));
  require_min_rank(variable, 1, "the variable");
  const Shape& updates = context.input_shape(2);
  const Shape rows = concat_shapes(context.input_shape(1), sub_shape(variable, 1));
  require(updates.rank() == 0 || updates.is_compatible_with(rows), "the updates must have shape {}, not {}", rows,
          updates);
  if (context.output_count() > 0) context.set_output(variable);
}

void add_scatter_ops(OpRegistry& registry, std::string_view kind) {
  const std::string resource_op = text("ResourceScatter{}", kind);
  const std::string_view types = kind == "Update" ? "any" : "number";
  registry.add(
      {.signature = text("{}<dtype: {}, Tindices: index>(resource: resource, indices: Tindices, updates: dtype)",
                         resource_op, types),
       .shape = scatter_shape,
       .gradient = no_gradient,
       .effect = Effect::writes_variables,
       .traits = Trait::scatter});
  registry.add(
      {.signature =
           text("Scatter{}<T: {}, Tindices: index>(ref ref: T, indices: Tindices, updates: T) -> (ref output_ref: T)",
                kind, types),
       .attrs = {{"use_locking", false}},
       .shape = scatter_shape,
       .gradient = no_gradient,
       .lower = [resource_op](const LowerContext& context) -> Values {
         make_operation(resource_op, context.inputs());
         return {context.input(0)};
       },
       .lowers_any_shape = true,
       .effect = Effect::writes_variables});
}

// An op that is `gather_op` on a read of the variable. A read makes no copy.
OpDef gather_def(std::string_view name, const char* gather_op, Attrs attrs) {
  const bool by_axis = !attrs.empty();
  const auto gather_attrs = [by_axis](const NodeView& context) {
    return by_axis ? Attrs{{"batch_dims", context.attr<int64_t>("batch_dims")}} : Attrs();
  };
  const auto shape = [=](ShapeContext& context) {
    Node stand_ins, gather;
    stand_ins.outputs = {{.dtype = context.output_type(), .shape = variable_shape(context, 0, context.output_type())}};
    gather.type = gather_op;
    gather.attrs = gather_attrs(context);
    gather.origin = &context.node().source();
    gather.inputs = {{&stand_ins, 0}, context.node().inputs[1]};
    if (by_axis) {
      stand_ins.outputs.push_back({.dtype = int64, .shape = Shape(), .value = context.attr<int64_t>("batch_dims")});
      gather.inputs.push_back({&stand_ins, 1});
    }
    infer(gather);
    context.set_output(gather.outputs[0].shape);
  };
  const auto lower = [=](const LowerContext& context) -> Values {
    Operands inputs = {read_variable(context.input(0), context.output_type()), context.input(1)};
    if (by_axis) inputs.emplace_back(context.attr<int64_t>("batch_dims"));
    return {make_op(gather_op, inputs, gather_attrs(context))};
  };
  return differentiate_by_lowering(
      {.signature =
           text("{}<dtype: any, Tindices: index>(resource: resource, indices: Tindices) -> (output: dtype)", name),
       .attrs = std::move(attrs),
       .shape = shape,
       .lower = lower,
       .lowers_any_shape = true,
       .effect = Effect::reads_state});
}

}  // namespace

void register_row_ops(OpRegistry& registry) {
  for (const char* kind : {"Update", "Add", "Sub"}) add_scatter_ops(registry, kind);
  // Indices are always validated.
  registry.add(gather_def("ResourceGather", "GatherV2", {{"batch_dims", 0}, {"validate_indices", true}}));
  registry.add(gather_def("ResourceGatherNd", "GatherNd", {}));
}

}  // namespace engine::internal
