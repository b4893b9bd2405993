// Kernels that make, read and assign variables.
#include "engine/device/kernel.h"
#include "engine/device/timeline.h"
#include "engine/device/variable_state.h"

namespace engine::internal {
namespace {

TensorKernel prepare_handle(KernelSetup& setup) {
  // TensorFlow 2 writes this name for a variable that shares nothing.
  constexpr std::string_view kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
  const auto& shared_name = setup.attr<std::string>("shared_name");
  const std::string name = shared_name.empty() || shared_name == kAnonymous ? setup.node().source().name : shared_name;
  const DType dtype = setup.attr<DType>("dtype");
  const Shape& shape = setup.attr<Shape>("shape");
  const bool is_eager = setup.node().graph == nullptr;
  const auto make = [&]() -> ObjectPointer {
    return std::make_shared<VariableState>(name, dtype, shape, Timeline::of(setup.runtime()));
  };
  const auto& container = setup.attr<std::string>("container");
  const std::string key = variable_key(container.empty() ? name : text("{}/{}", container, name));
  // An eager variable lives as long as its handles, and is not found by name.
  const Tensor handle = object_tensor(DType::resource, is_eager ? make() : setup.runtime().state(key, make));

  const auto& variable = object_as<VariableState>(handle);
  require(variable.dtype() == dtype && variable.shape().is_compatible_with(shape),
          "the variable '{}' is declared both as {} {} and as {} {}", name, variable.dtype(), variable.shape(), dtype,
          shape);
  return [handle](std::span<const Tensor> /*inputs*/, std::span<Tensor> outputs) { outputs[0] = handle; };
}

// Calls `action(variable, inputs, outputs)`. A constant handle is resolved once.
template <class Action>
KernelDef on_variable(std::string_view op, Action action) {
  const auto prepare = [action](KernelSetup& setup) -> TensorKernel {
    VariableState* known = setup.constant(0) != nullptr ? &object_as<VariableState>(*setup.constant(0)) : nullptr;
    return [action, known](std::span<const Tensor> inputs, std::span<Tensor> outputs) {
      action(known != nullptr ? *known : object_as<VariableState>(inputs[0]), inputs, outputs);
    };
  };
  return {.op = op, .prepare_tensors = prepare, .any_shape = true};
}

// An initializer's value is a constant or is made for it alone, so the variable takes it without a copy. A write copies
// first for as long as the graph shares it.
TensorKernel prepare_assignment(KernelSetup& setup) {
  const Node& source = setup.node().source();
  const bool initializes = source.graph != nullptr && source.find_attr(kInitializerMark) != nullptr;
  const auto assign = [initializes, is_constant = setup.constant(1) != nullptr](VariableState& variable, auto inputs,
                                                                                auto) {
    if (initializes && (is_constant || inputs[1].is_unique())) {
      variable.adopt(inputs[1].owned());
    } else {
      variable.assign(inputs[1]);
    }
  };
  return on_variable("", assign).prepare_tensors(setup);
}

}  // namespace

void register_variable_kernels(KernelTable& table) {
  table.add({.op = "VarHandleOp", .prepare_tensors = prepare_handle, .any_shape = true});
  table.add(
      on_variable("ReadVariableOp", [](VariableState& variable, auto, auto outputs) { outputs[0] = variable.read(); }));
  table.add({.op = "AssignVariableOp", .prepare_tensors = prepare_assignment, .any_shape = true});
  table.add(on_variable("VarIsInitializedOp",
                        [](VariableState& variable, auto, auto outputs) { outputs[0] = variable.is_initialized(); }));
}

}  // namespace engine::internal
