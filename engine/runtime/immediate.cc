// Computing a node while it is built: constant folding and eager mode.
#include "engine/runtime/immediate.h"

#include <algorithm>

#include "engine/compiler/direct.h"
#include "engine/compiler/substitute.h"
#include "engine/device/cpu.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/infer.h"

namespace engine::internal {
namespace {

// One thread and the baseline kernels, so that a constant has the same bits in every session.
Environment& folding_environment() {
  static Environment environment(cpu_kernels("baseline"), 1);
  return environment;
}

}  // namespace

void store_outputs(Node& node, std::vector<Tensor> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    node.outputs[i].shape = outputs[i].shape();
    node.outputs[i].value = std::move(outputs[i]);
  }
}

bool compute(Node& node, Environment& environment) {
  std::vector<Tensor> outputs;
  const KernelDef* string_kernel = moves_strings(node) ? environment.kernels().find(node.type) : nullptr;
  if (node.def->is_view) {
    outputs = {node.input(0).value.reshaped(node.outputs[0].shape)};
  } else if (const KernelDef* kernel = kernel_for(node, environment.kernels())) {
    outputs = run_directly(node, *kernel, environment);
  } else if (string_kernel != nullptr) {
    std::vector<Tensor> inputs;
    for (const Output& input : node.inputs) inputs.push_back(input.info().value);
    outputs = move_strings(node, inputs, *string_kernel, environment);
  } else {
    return false;
  }
  store_outputs(node, std::move(outputs));
  return true;
}

void fold(Node& node) {
  // A loop may never end, and an object made once would be shared by every run.
  const KernelDef* kernel = folding_environment().kernels().find(node.type);
  const bool makes_objects = std::any_of(node.outputs.begin(), node.outputs.end(), [](const TensorInfo& output) {
    return output.dtype == DType::variant || output.dtype == DType::resource;
  });
  if (makes_objects || (kernel != nullptr && kernel->any_shape)) return;
  try {
    compute(node, folding_environment());
  } catch (const Error&) {  // The run that needs the node, if there is one, will meet this again.
  }
}

}  // namespace engine::internal
