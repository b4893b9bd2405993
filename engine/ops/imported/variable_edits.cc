// Assignments to part of a variable. Each writes a whole new value, so it costs as much as the variable is large.
#include "engine/ops/array/slices.h"
#include "engine/ops/imported/register.h"
#include "engine/ops/nn/attributes.h"
#include "engine/ops/state/handles.h"

namespace engine::internal {
namespace {

// `pure_op` makes the new value from the old one and the other inputs, and checks them.
void add_edit(OpRegistry& registry, std::string_view name, std::string_view rest, const char* pure_op, Attrs attrs) {
  for (const bool is_resource : {false, true}) {
    const auto shape = [](ShapeContext& context) {
      const Shape variable = variable_shape(context, 0, context.attr<DType>("T"));
      if (context.output_count() > 0) context.set_output(variable);
    };
    const auto lower = [=](const LowerContext& context) {
      Values inputs = context.inputs();
      inputs[0] = read_variable(inputs[0], context.attr<DType>("T"));
      write_variable(context.input(0), make_op(pure_op, inputs, attrs_for(pure_op, context)));
      return is_resource ? Values() : Values{context.input(0)};
    };
    registry.add({.signature = is_resource ? text("Resource{}(ref: resource, {})", name, rest)
                                           : text("{}(ref ref: T, {}) -> (ref output_ref: T)", name, rest),
                  .attrs = attrs,
                  .shape = shape,
                  .gradient = no_gradient,
                  .lower = lower,
                  .lowers_any_shape = true,
                  .effect = Effect::writes_variables});
  }
}

}  // namespace

void register_variable_edit_ops(OpRegistry& registry) {
  const Attrs scatter = {{"use_locking", true}, {"bad_indices_policy", ""}};
  const char* updates = "indices: Tindices, updates: T";
  add_edit(registry, "ScatterNdUpdate<T: plain, Tindices: index>", updates, "TensorScatterUpdate", scatter);
  add_edit(registry, "ScatterNdAdd<T: number, Tindices: index>", updates, "TensorScatterAdd", scatter);
  add_edit(registry, "ScatterNdSub<T: number, Tindices: index>", updates, "TensorScatterSub", scatter);
  add_edit(registry, "StridedSliceAssign<T: plain, Index: index>", "begin: Index, end: Index, strides: Index, value: T",
           "TensorStridedSliceUpdate", default_slice_masks());
}

}  // namespace engine::internal
