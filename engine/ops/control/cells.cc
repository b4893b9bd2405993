// Stacks, and TensorArrays that have gradient arrays. A cell is a resource that holds a tensor list.
#include "engine/ops/control/cells.h"

#include <string>

#include "engine/ops/control/lists.h"
#include "engine/ops/control/register.h"
#include "engine/ops/control/static_info.h"
#include "engine/ops/control/tensor_arrays.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

Value read_cell(const Value& cell) { return make_op("_ReadCell", {cell}); }
Operation write_cell(const Value& cell, const Value& list) { return make_operation("_WriteCell", {cell, list}); }

Values lower_stack(const LowerContext& context) {
  return {make_op("_NewCell", {make_op("EmptyTensorList", {-1, context.input()},
                                       {{"element_dtype", context.attr<DType>("elem_type")}})})};
}

Values lower_push(const LowerContext& context) {
  write_cell(context.input(0), list_push(read_cell(context.input(0)), context.input(1)));
  return {context.input(1)};
}

Values lower_pop(const LowerContext& context) {
  const auto [rest, last] =
      list_pop(read_cell(context.input()), context.output_type(), shape_description(Shape::unknown()));
  write_cell(context.input(), rest);
  return {last};
}

}  // namespace

bool is_legacy_loop_gradient(const Node& node) { return node.type == "TensorArrayGradV3" || node.type == "StackPopV2"; }

Values translate_array_op_to_cell(const Node& node, const Values& inputs) {
  input_args(*node.def, node.attrs, inputs.size());
  if (node.type == "TensorArrayV3") return {make_op("_NewCell", {new_array(node, inputs[0])}), constant(0.0F)};
  if (node.type == "TensorArrayCloseV3") return make_operation("NoOp", {}).outputs();
  const Value &cell = inputs[0], &flow = inputs.back();
  const Scope in_order = control_dependencies({identity(flow)});
  if (node.type == "TensorArrayGradV3") {
    const Value gradient = make_op("_GradientCell", {cell}, {{"source", node.attr<std::string>("source")}});
    return {gradient, identity(flow)};
  }
  const Value list = read_cell(cell);
  const Values arguments(inputs.begin() + 1, inputs.end() - 1);
  if (!writes_to_array(node)) return read_array(node, list, arguments);
  const Value blank = reserve_list(node.attr<DType>("T"), Shape::unknown(), list_length(list));
  const Value written = write_array(node, blank, arguments, /*may_grow=*/true);
  const Value sum = make_op("AddN", {make_op("TensorListResize", {list, list_length(written)}), written});
  const Scope after_write = control_dependencies({write_cell(cell, sum)});
  return {identity(flow)};
}

void register_cell_ops(OpRegistry& registry) {
  const auto add = [&](std::string signature, Attrs attrs, ShapeRule shape, Effect effect, Lowering lower = {}) {
    registry.add({.signature = std::move(signature),
                  .attrs = std::move(attrs),
                  .shape = std::move(shape),
                  .gradient = no_gradient,
                  .lower = lower,
                  .lowers_any_shape = lower != nullptr,
                  .effect = effect});
  };
  add("_NewCell(list: variant) -> (cell: resource)", {}, scalar_shape, Effect::reads_state);
  add("_ReadCell(cell: resource) -> (list: variant)", {}, scalar_shape, Effect::reads_state);
  add("_WriteCell(cell: resource, list: variant)", {}, scalar_shape, Effect::visible);
  // The cell's companion of that name, which starts as zeros like it.
  add("_GradientCell(cell: resource) -> (gradient: resource)", {{"source", Attr()}}, scalar_shape, Effect::reads_state);

  add("StackV2<elem_type: any>(max_size: int32) -> (handle: resource)", {{"stack_name", ""}}, scalar_shape,
      Effect::reads_state, lower_stack);
  add(
      "StackPushV2<T: any>(handle: resource, elem: T) -> (output: T)", {{"swap_memory", false}},
      [](ShapeContext& context) { context.output() = static_info_of(context.node().input(1)); }, Effect::visible,
      lower_push);
  add(
      "StackPopV2<elem_type: any>(handle: resource) -> (elem: elem_type)", {}, [](ShapeContext&) {}, Effect::visible,
      lower_pop);
  const auto nothing = [](const LowerContext&) { return Values(); };
  add("StackCloseV2(handle: resource)", {}, scalar_shape, Effect::none, nothing);
  // It waits for nodes in branches, whether or not those are taken.
  add("ControlTrigger()", {}, scalar_shape, Effect::none, nothing);
}

}  // namespace engine::internal
