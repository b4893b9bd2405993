// Widening 16-bit values, and the rules of ops on them.
#include "engine/ops/precision.h"

#include <algorithm>

#include "engine/graph/build.h"
#include "engine/math.h"

namespace engine::internal {
namespace {

bool is_narrow(const Node& node) {
  return std::ranges::any_of(node.inputs,
                             [](Output input) { return compute_type(input.info().dtype) != input.info().dtype; });
}

Operation wide_copy(const Node& node, Values inputs) {
  std::ranges::transform(inputs, inputs.begin(), widened);
  Attrs attrs = node.attrs;
  for (const TypeVariable& variable : node.def->type_variables) {
    const DType dtype = node.attr<DType>(variable.name);
    if (compute_type(dtype) != dtype) set_attr(attrs, variable.name, float32);
  }
  return make_operation(node.type, inputs, std::move(attrs));
}

Values wide_gradient(const GradientRule& rule, const GradientContext& context) {
  Values inputs, output_grads;
  std::vector<bool> needed;
  for (int i = 0; i < context.input_count(); ++i) {
    inputs.push_back(context.input(i));
    needed.push_back(context.needs(i));
  }
  for (int i = 0; i < context.output_count(); ++i) {
    output_grads.push_back(context.has_grad(i) ? widened(context.grad(i)) : Value());
  }
  const Operation wide = wide_copy(context.node(), std::move(inputs));
  Values grads = rule(GradientContext(Access::node(wide), std::move(output_grads), std::move(needed)));
  for (int i = 0; i < std::ssize(grads); ++i) {
    if (grads[i].has_value()) grads[i] = cast(grads[i], context.input_type(i));
  }
  return grads;
}

}  // namespace

Value widened(const Value& value) { return cast(value, compute_type(value.dtype())); }

Value widened_for(DType dtype, const Operand& operand) {
  const DType wide = compute_type(dtype);
  const Tensor known = literal_tensor(operand, wide);
  if (known.has_value()) return convert_to_tensor(known.cast(compute_type(known.dtype())), wide);
  return convert_to_tensor(widened(convert_to_tensor(operand)), wide);
}

OpDef computed_in_float32(OpDef def) {
  if (def.is_differentiable()) {
    def.gradient = [rule = def.gradient](const GradientContext& context) {
      return is_narrow(context.node()) ? wide_gradient(rule, context) : rule(context);
    };
  }
  if (def.lower) {
    def.lower = [lower = def.lower](const LowerContext& context) {
      if (!is_narrow(context.node())) return lower(context);
      Values outputs = wide_copy(context.node(), context.inputs()).outputs();
      for (int i = 0; i < context.output_count(); ++i) outputs[i] = cast(outputs[i], context.output_type(i));
      return outputs;
    };
  }
  return def;
}

}  // namespace engine::internal
