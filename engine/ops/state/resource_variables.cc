// Variables as resources: handles, reads and assignments.
#include "engine/graph/traits.h"
#include "engine/ops/state/handles.h"
#include "engine/ops/state/register.h"

namespace engine::internal {
namespace {

void handle_shape(ShapeContext& context) {
  TensorInfo& handle = context.output();
  handle.shape = Shape();
  handle.element_dtype = context.attr<DType>("dtype");
  handle.element_shape = context.attr<Shape>("shape");
}

void assignment_shape(ShapeContext& context) {
  const Shape shape = variable_shape(context, 0, context.attr<DType>("dtype"));
  require(shape.is_compatible_with(context.input_shape(1)), "a variable of shape {} cannot take a value of shape {}",
          shape, context.input_shape(1));
}

// The lowering serves the types that the in-place kernel lacks.
OpDef accumulation(std::string_view name, const char* arithmetic) {
  return {.signature = text("{}<dtype: number>(resource: resource, value: dtype)", name),
          .shape = assignment_shape,
          .gradient = no_gradient,
          .lower =
              [arithmetic](const LowerContext& context) {
                const Value old = read_variable(context.input(0), context.input_type(1));
                write_variable(context.input(0), make_op(arithmetic, {old, context.input(1)}));
                return Values();
              },
          .effect = Effect::writes_variables,
          .traits = Trait::assignment};
}

}  // namespace

Value read_variable(const Value& handle, DType dtype) {
  return make_op("ReadVariableOp", {handle}, {{"dtype", dtype}});
}

void write_variable(const Value& handle, const Value& value) { make_operation("AssignVariableOp", {handle, value}); }

Shape variable_shape(const NodeView& context, int index, DType dtype) {
  const TensorInfo& input = context.node().input(index);
  if (input.dtype != DType::resource) return input.shape;
  require(input.element_dtype == dtype || input.element_dtype == DType::invalid, "the variable holds {}, not {}",
          input.element_dtype, dtype);
  return input.element_shape;
}

void register_resource_variable_ops(OpRegistry& registry) {
  registry.add({.signature = "VarHandleOp<dtype: any>() -> (resource: resource)",
                .attrs = {{"shape", Attr()},
                          {"container", ""},
                          {"shared_name", ""},
                          {"debug_name", ""},
                          {"allowed_devices", std::vector<std::string>()}},
                .shape = handle_shape,
                .gradient = no_gradient,
                .effect = Effect::reads_state,
                .traits = Trait::variable});
  registry.add(
      {.signature = "ReadVariableOp<dtype: any>(resource: resource) -> (value: dtype)",
       .shape = [](ShapeContext& context) { context.set_output(variable_shape(context, 0, context.output_type())); },
       .gradient = identity_gradient,
       .effect = Effect::reads_state,
       .traits = Trait::variable_read});
  registry.add({.signature = "VarIsInitializedOp(resource: resource) -> (is_initialized: bool)",
                .shape = scalar_shape,
                .gradient = no_gradient,
                .effect = Effect::reads_state});
  registry.add({.signature = "AssignVariableOp<dtype: any>(resource: resource, value: dtype)",
                .attrs = {{"validate_shape", false}},  // A value must always fit the declared shape.
                .shape = assignment_shape,
                .gradient = no_gradient,
                .effect = Effect::writes_variables,
                .traits = Trait::assignment});
  registry.add(accumulation("AssignAddVariableOp", "AddV2"));
  registry.add(accumulation("AssignSubVariableOp", "Sub"));
  registry.add(
      {.signature = "VariableShape<out_type: index = int32>(input: resource) -> (output: out_type)",
       .shape = [](ShapeContext& context) { context.set_output({context.node().input(0).element_shape.rank()}); },
       .gradient = no_gradient,
       .lower = [](const LowerContext& context) -> Values {
         const Value value = read_variable(context.input(), context.node().input(0).element_dtype);
         return {make_op("Shape", {value}, {{"out_type", context.output_type()}})};
       },
       .effect = Effect::reads_state});
}

}  // namespace engine::internal
