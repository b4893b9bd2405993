// Kernels of branches, loops and assertions.
#include <algorithm>
#include <array>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/names.h"
#include "engine/device/kernel.h"
#include "engine/ops/control/branches.h"
#include "engine/ops/control/loops.h"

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

template <class T>
std::vector<T> picked(const std::vector<T>& all, std::span<const int> positions) {
  std::vector<T> some;
  for (const int position : positions) some.push_back(all[position]);
  return some;
}

// The functions are compiled with the variables that change first, and the body gives only those.
TensorKernel prepare_loop(KernelSetup& setup) {
  auto condition = std::make_shared<Function>(setup.attr<FunctionRef>("cond").get());
  auto body = std::make_shared<Function>(setup.attr<FunctionRef>("body").get());
  std::vector<int> order(setup.input_count());
  std::iota(order.begin(), order.end(), 0);
  const size_t changing =
      std::ranges::stable_partition(order, [&](int i) { return !is_loop_invariant(*body, i); }).begin() - order.begin();
  condition->arguments = picked(condition->arguments, order);
  body->arguments = picked(body->arguments, order);
  body->results = picked(body->results, std::span(order).first(changing));
  std::vector<Tensor> constants(changing);
  for (const int i : std::span(order).subspan(changing)) constants.push_back(setup.node().input(i).value);

  return [order, changing, test = setup.runtime().compile(condition, constants),
          turn = setup.runtime().compile(body, constants)](std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    // Each turn writes over the values of the turn before the last, unless something has kept them.
    std::vector<Tensor> current, next;
    current.reserve(order.size());
    for (const int i : order) current.push_back(inputs[i]);
    next = current;
    std::array<Tensor, 1> holds;
    for (test(current, holds); chosen_branch(Selection::condition, holds[0], 2) == 0; test(current, holds)) {
      turn(current, std::span(next).first(changing));
      current.swap(next);
    }
    for (size_t k = 0; k < order.size(); ++k) outputs[order[k]] = std::move(current[k]);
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
  for (const char* op : {"While", "StatelessWhile"}) {
    table.add({.op = op, .prepare_tensors = prepare_loop, .any_shape = true});
  }
  table.add({.op = "Assert", .prepare_tensors = prepare_assert, .any_shape = true});
}

}  // namespace engine::internal
