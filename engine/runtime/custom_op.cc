// Adapts an application's op to the registry and the kernel tables.
#include "engine/op.h"

#include "engine/device/cpu.h"
#include "engine/graph/build.h"
#include "engine/graph/registry.h"
#include "engine/graph/traits.h"

namespace engine {
namespace internal {

class CustomKernel {
 public:
  // With static shapes the outputs are in the arena; otherwise the kernel's call of output() allocates them.
  static KernelDef define(std::string_view op, const std::function<void(const KernelContext&)>& kernel) {
    const auto in_arena = [kernel](KernelSetup& setup) -> Kernel {
      return [kernel, &node = setup.node()](const KernelCall& call) {
        KernelContext context(node);
        context.call_ = &call;
        kernel(context);
      };
    };
    const auto on_heap = [kernel](KernelSetup& setup) -> TensorKernel {
      return [kernel, &node = setup.node()](std::span<const Tensor> inputs, std::span<Tensor> outputs) {
        KernelContext context(node);
        context.inputs_ = inputs;
        context.outputs_ = outputs;
        kernel(context);
        for (size_t i = 0; i < outputs.size(); ++i) require(outputs[i].has_value(), "the kernel made no output {}", i);
      };
    };
    return {.op = op, .prepare = in_arena, .prepare_tensors = on_heap};
  }
};

namespace {

const TensorInfo& input_of(const Node& node, int index) {
  require(index >= 0 && index < static_cast<int>(node.inputs.size()), "there is no input {}", index);
  return node.input(index);
}

const TensorInfo& output_of(const Node& node, int index) {
  require(index >= 0 && index < static_cast<int>(node.outputs.size()), "there is no output {}", index);
  return node.outputs[index];
}

ShapeRule adapt_shape_rule(std::function<std::vector<Shape>(const OpContext&)> rule) {
  return [rule = std::move(rule)](ShapeContext& context) {
    const std::vector<Shape> shapes = rule(OpContext(context.node()));
    require(static_cast<int>(shapes.size()) == context.output_count(), "the shape rule gave {} shapes for {} outputs",
            shapes.size(), context.output_count());
    for (int i = 0; i < context.output_count(); ++i) context.set_output(i, shapes[i]);
  };
}

GradientRule adapt_gradient_rule(std::function<Values(const GradientArguments&)> rule) {
  if (!rule) return no_gradient;
  return [rule = std::move(rule)](const GradientContext& context) {
    GradientArguments arguments{.operation = context.output(0).operation()};
    for (int i = 0; i < context.input_count(); ++i) arguments.inputs.push_back(context.input(i));
    for (int i = 0; i < context.output_count(); ++i) {
      arguments.outputs.push_back(context.output(i));
      arguments.grads.push_back(is_floating(real_type(context.output_type(i))) ? context.grad(i) : Value());
    }
    return rule(arguments);
  };
}

}  // namespace
}  // namespace internal

using namespace internal;

int OpContext::input_count() const { return static_cast<int>(node_.inputs.size()); }
DType OpContext::input_type(int index) const { return input_of(node_, index).dtype; }
const Shape& OpContext::input_shape(int index) const { return input_of(node_, index).shape; }

std::optional<Tensor> OpContext::input_value(int index) const {
  const Tensor& value = input_of(node_, index).value;
  if (!value.has_value()) return std::nullopt;
  return value;
}

const Attr& OpContext::attr(std::string_view name) const {
  const Attr* found = node_.find_attr(name);
  require(found != nullptr, "the attribute '{}' is required", name);
  return *found;
}

Tensor KernelContext::input(int index) const {
  const TensorInfo& info = input_of(node_, index);
  return call_ != nullptr ? Tensor::wrap(info.dtype, info.shape, call_->input(index)) : inputs_[index];
}

Tensor KernelContext::output(int index) const {
  const Shape& shape = output_of(node_, index).shape;
  require(shape.is_fully_defined(), "the shape rule left output {} as {}, so the kernel must give its shape", index,
          shape);
  return output(index, shape);
}

Tensor KernelContext::output(int index, const Shape& shape) const {
  const TensorInfo& info = output_of(node_, index);
  require(info.shape.is_compatible_with(shape), "output {} has shape {}, not {}", index, info.shape, shape);
  if (call_ != nullptr) return Tensor::wrap(info.dtype, info.shape, call_->output(index));
  if (!outputs_[index].has_value() || outputs_[index].shape() != shape) outputs_[index] = Tensor(info.dtype, shape);
  return outputs_[index];
}

void register_op(OpDefinition definition) {
  require(definition.shape && definition.kernel, "the op {} needs a shape rule and a kernel", definition.signature);
  const size_t start = definition.signature.find_first_not_of(" \n");
  require(start == std::string::npos || definition.signature[start] != '_',
          "the op {} needs another name: those that begin with an underscore are the compiler's", definition.signature);
  const OpDef& def = op_registry().add({.signature = std::move(definition.signature),
                                        .attrs = std::move(definition.attrs),
                                        .shape = adapt_shape_rule(std::move(definition.shape)),
                                        .gradient = adapt_gradient_rule(std::move(definition.gradient)),
                                        .effect = definition.stateful ? Effect::visible : Effect::none,
                                        .traits = Trait::application});
  for (const std::string& set : cpu_instruction_sets())
    cpu_kernels(set).add(CustomKernel::define(def.name, definition.kernel));
}

}  // namespace engine
