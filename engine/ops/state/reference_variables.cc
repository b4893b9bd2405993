// TensorFlow 1's reference variables, which lower to resources.
#include "engine/graph/traits.h"
#include "engine/ops/state/handles.h"
#include "engine/ops/state/register.h"

namespace engine::internal {
namespace {

// The older op could not tell a scalar from an unknown shape.
Shape declared_shape(const NodeView& context) {
  const auto& shape = context.attr<Shape>("shape");
  return context.node().type == "Variable" && shape.rank() == 0 ? Shape::unknown() : shape;
}

OpDef variable_def(std::string_view name) {
  return {.signature = text("{}<dtype: any>() -> (ref: ref dtype)", name),
          .attrs = {{"shape", Attr()}, {"container", ""}, {"shared_name", ""}},
          .shape = [](ShapeContext& context) { context.set_output(declared_shape(context)); },
          .gradient = no_gradient,
          .lower = [](const LowerContext& context) -> Values {
            Attrs attrs = context.node().attrs;
            set_attr(attrs, "shape", declared_shape(context));
            return {make_op("VarHandleOp", {}, std::move(attrs))};
          },
          .lowers_any_shape = true,
          .effect = Effect::reads_state,
          .traits = Trait::variable};
}

OpDef assignment(std::string_view name, std::string_view types, Attrs attrs, const char* resource_op) {
  return {.signature = text("{}<T: {}>(ref ref: T, value: T) -> (ref output_ref: T)", name, types),
          .attrs = std::move(attrs),
          .shape =
              [](ShapeContext& context) {
                context.set_output(merge_shapes(context.input_shape(0), context.input_shape(1)));
              },
          .gradient = no_gradient,
          .lower = [resource_op](const LowerContext& context) -> Values {
            make_operation(resource_op, context.inputs());
            return {context.input(0)};
          },
          .lowers_any_shape = true,
          .effect = Effect::writes_variables,
          .traits = Trait::assignment};
}

}  // namespace

void register_reference_variable_ops(OpRegistry& registry) {
  registry.add(variable_def("Variable"));
  registry.add(variable_def("VariableV2"));
  registry.add(assignment("Assign", "any", {{"validate_shape", true}, {"use_locking", true}}, "AssignVariableOp"));
  registry.add(assignment("AssignAdd", "number", {{"use_locking", false}}, "AssignAddVariableOp"));
  registry.add(assignment("AssignSub", "number", {{"use_locking", false}}, "AssignSubVariableOp"));
  registry.add(
      {.signature = "IsVariableInitialized<dtype: any>(ref ref: dtype) -> (is_initialized: bool)",
       .shape = scalar_shape,
       .gradient = no_gradient,
       .lower = [](const LowerContext& context) -> Values { return {make_op("VarIsInitializedOp", context.inputs())}; },
       .lowers_any_shape = true,
       .effect = Effect::reads_state});
}

}  // namespace engine::internal
