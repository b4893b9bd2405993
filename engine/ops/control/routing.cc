// The ops of TensorFlow 1's branches and loops. They have no kernels, since legacy.h replaces them before any run.
#include <string>

#include "engine/ops/control/nesting.h"
#include "engine/ops/control/register.h"
#include "engine/ops/control/static_info.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

void pass_info(ShapeContext& context, int index, const TensorInfo& known_info) {
  TensorInfo& output = context.output(index);
  output.shape = known_info.shape;
  output.element_dtype = known_info.element_dtype;
  output.element_shape = known_info.element_shape;
}

void routing_shape(ShapeContext& context) {
  for (int i = 0; i < context.output_count(); ++i) pass_info(context, i, context.node().input(0));
}

void switch_shape(ShapeContext& context) {
  with_rank(context.input_shape(1), 0, "the predicate");
  routing_shape(context);
}

void merge_shape(ShapeContext& context) {
  require(context.input_count() > 0, "a Merge needs an input");
  context.set_output(1, {});
  TensorInfo known_info = context.node().input(0);
  for (const Output& input : context.node().inputs) {
    // What comes round a loop is not known yet, and may have any shape.
    if (legacy_op(*input.node) == "Enter") return;
    known_info = relax_info(known_info, input.info());
  }
  pass_info(context, 0, known_info);
}

void add_reference_op(OpRegistry& registry, std::string signature, ShapeRule shape) {
  registry.add({.signature = std::move(signature),
                .shape = std::move(shape),
                .gradient = identity_gradient,
                .lower = [](const LowerContext& context) { return context.inputs(); },
                .lowers_any_shape = true});
}

}  // namespace

Values gradient_after_structuring(const GradientContext& /*context*/) {
  fail(ErrorCode::unimplemented, "a gradient cannot start or end inside a branch or loop of TensorFlow 1");
}

void register_routing_ops(OpRegistry& registry) {
  for (const bool is_ref : {false, true}) {
    const auto add = [&](std::string_view op, std::string_view arguments, ShapeRule shape, Attrs attrs = {}) {
      std::string signature = text("{}{}<T: any>{}", is_ref ? "Ref" : "", op, arguments);
      for (size_t mark = 0; (mark = signature.find('&')) != std::string::npos;)
        signature.replace(mark, 1, is_ref ? "ref " : "");
      registry.add({.signature = std::move(signature),
                    .attrs = std::move(attrs),
                    .shape = std::move(shape),
                    .gradient = gradient_after_structuring});
    };
    // A '&' marks the arguments that are references in the Ref form.
    add("Switch", "(&data: T, pred: bool) -> (&output_false: T, &output_true: T)", switch_shape);
    add("Merge", "(&inputs: N*T) -> (&output: T, value_index: int32)", merge_shape);
    add("Enter", "(&data: T) -> (&output: T)", routing_shape,
        {{"frame_name", Attr()}, {"is_constant", false}, {"parallel_iterations", 10}});
    add("Exit", "(&data: T) -> (&output: T)", routing_shape);
    add("NextIteration", "(&data: T) -> (&output: T)", routing_shape);
  }
  registry.add(
      {.signature = "LoopCond(input: bool) -> (output: bool)", .shape = scalar_shape, .gradient = no_gradient});

  add_reference_op(registry, "RefIdentity<T: any>(ref input: T) -> (ref output: T)", routing_shape);
  add_reference_op(registry, "_RefHandle<T: any>(ref input: T) -> (handle: resource)", [](ShapeContext& context) {
    pass_info(context, 0,
              {.shape = {}, .element_dtype = context.input_type(0), .element_shape = context.input_shape(0)});
  });
  add_reference_op(registry, "_HandleRef<T: any>(handle: resource) -> (ref output: T)",
                   [](ShapeContext& context) { context.set_output(context.node().input(0).element_shape); });
}

}  // namespace engine::internal
