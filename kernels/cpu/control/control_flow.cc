// Kernels of branches, calls and assertions.
#include <string>
#include <vector>

#include "engine/core/names.h"
#include "engine/device/kernel.h"
#include "engine/ops/control/branches.h"

namespace engine::internal {
namespace {

TensorKernel prepare_branches(KernelSetup& setup) {
  const Selection selection = selection_of(setup.node());
  const int first_argument = selection == Selection::none ? 0 : 1;
  std::vector<Tensor> constants;
  for (int i = first_argument; i < setup.input_count(); ++i) constants.push_back(setup.node().input(i).value);
  std::vector<TensorKernel> branches;
  for (const FunctionRef& branch : branches_of(setup.node())) {
    branches.push_back(setup.runtime().compile(branch.function, constants));
  }
  return [=](std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    const size_t chosen = selection == Selection::none ? 0 : chosen_branch(selection, inputs[0], branches.size());
    branches[chosen](inputs.subspan(first_argument), outputs);
  };
}

// A string scalar reads as part of the sentence.
std::string shown(const Tensor& tensor, int64_t most) {
  if (tensor.dtype() == DType::string && tensor.rank() == 0) return printable(tensor.values<std::string>()[0]);
  if (most < 0 || tensor.size() <= most || tensor.rank() == 0) return to_string(tensor);
  std::string first = to_string(Tensor::wrap(tensor.dtype(), {most}, tensor.data()));
  return first.insert(first.size() - 1, most > 0 ? " ..." : "...");
}

TensorKernel prepare_assert(KernelSetup& setup) {
  return [most = setup.attr<int64_t>("summarize")](std::span<const Tensor> inputs, std::span<Tensor> /*outputs*/) {
    if (inputs[0].item<bool>()) return;
    std::string details;
    for (const Tensor& tensor : inputs.subspan(1)) {
      const std::string part = shown(tensor, most);
      if (!part.empty()) details.append(details.empty() ? ": " : " ").append(part);
    }
    fail("assertion failed{}", details);
  };
}

}  // namespace

void register_control_flow_kernels(KernelTable& table) {
  for (const char* op : {"If", "StatelessIf", "Case", "StatelessCase", "PartitionedCall", "StatefulPartitionedCall"}) {
    table.add({.op = op, .prepare_tensors = prepare_branches, .any_shape = true});
  }
  table.add({.op = "Assert", .prepare_tensors = prepare_assert, .any_shape = true});
}

}  // namespace engine::internal
