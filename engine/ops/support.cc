// The commonest shape and gradient rules.
#include "engine/ops/support.h"

#include "engine/ops/autodiff/backprop.h"

namespace engine::internal {

void same_shape(ShapeContext& context) { context.set_output(context.input_shape(0)); }

void broadcast_shape(ShapeContext& context) {
  Shape shape;
  for (int i = 0; i < context.input_count(); ++i) shape = broadcast_shapes(shape, context.input_shape(i));
  context.set_output(shape);
}

void scalar_shape(ShapeContext& context) {
  for (int i = 0; i < context.output_count(); ++i) context.set_output(i, Shape());
}

Values identity_gradient(const GradientContext& context) { return {context.grad()}; }

OpDef differentiate_by_lowering(OpDef def) {
  def.gradient = [lower = def.lower](const GradientContext& context) {
    // Fresh names for the inputs keep each gradient partial, even if one input was computed from another.
    Values inputs, seeds;
    std::vector<Output> wanted;
    for (int i = 0; i < context.input_count(); ++i) inputs.push_back(identity(context.input(i)));
    for (int i = 0; i < context.output_count(); ++i) seeds.push_back(context.has_grad(i) ? context.grad(i) : Value());
    for (int i = 0; i < context.input_count(); ++i) {
      if (context.needs(i)) wanted.push_back(Access::output(inputs[i]));
    }
    const Values outputs = lower(LowerContext(context.node(), inputs));
    const Values found = backpropagate(to_outputs(outputs), seeds, wanted, to_outputs(inputs));
    Values grads(inputs.size());
    for (int i = 0, next = 0; i < context.input_count(); ++i) {
      if (context.needs(i)) grads[i] = found[next++];
    }
    return grads;
  };
  return def;
}

Value scalar_like(const Value& like, double number) {
  const Scope scope = scope_of(like);
  return constant(Tensor(number), {.dtype = like.dtype()});
}

}  // namespace engine::internal
