// The kernel of While.
#include "engine/ops/control/loops.h"

#include <array>
#include <unordered_map>
#include <utility>
#include <vector>

#include "engine/device/interruption.h"
#include "engine/device/kernel.h"
#include "engine/ops/control/branches.h"
#include "engine/ops/control/containers.h"

namespace engine::internal {
namespace {

// How many edges of a function leave each of its nodes' outputs, and -1 for control edges.
class UseCounts {
 public:
  explicit UseCounts(const Function& function) {
    const auto count = [&](const std::vector<Output>& values, const std::vector<Node*>& nodes) {
      for (const Output& value : values) ++counts_[value];
      for (Node* node : nodes) ++counts_[{node, -1}];
    };
    count(function.results, function.control_results);
    for (const Node* node : prune({function.arguments, function.results, function.control_results})) {
      count(node->inputs, node->control_inputs);
    }
  }

  bool is_used(Output value, int times) { return counts_[value] == times && counts_[{value.node, -1}] == 0; }

 private:
  std::unordered_map<Output, int> counts_;
};

// A list that each iteration only pushes to, pops from or sets an item of, as in scans and gradients. The kernel does
// that itself, in place, and the compiled body sees only the items.
struct ListVariable {
  enum class Kind { push, pop, set };

  Kind kind;
  int variable;
  Node* node;
  size_t slot = 0;  // Of the item, which for `set` the index follows.
};

std::optional<ListVariable> as_list_variable(const Function& body, int variable, UseCounts& uses) {
  Output value = body.results[variable];
  const Output made = source_of(value);
  while (value != made && uses.is_used(value, 1)) value = value.node->inputs[0];
  Node& node = *made.node;
  const Output list = body.arguments[variable];
  if (value != made || made.index != 0 || !uses.is_used(made, 1) || !uses.is_used(list, 1)) return std::nullopt;
  if (node.inputs.size() < 2 || node.inputs[0] != list || !node.control_inputs.empty()) return std::nullopt;
  if (node.type == "TensorListPushBack") return ListVariable{ListVariable::Kind::push, variable, &node};
  if (node.type == "TensorListSetItem" && node.inputs.size() == 3 &&
      !node.attr<bool>("resize_if_index_out_of_bounds")) {
    return ListVariable{ListVariable::Kind::set, variable, &node};
  }
  const bool pops =
      node.type == "TensorListPopBack" && node.outputs.size() == 2 && node.inputs[1].node->type == "Const";
  return pops ? std::optional(ListVariable{ListVariable::Kind::pop, variable, &node}) : std::nullopt;
}

// An iteration works on a row of slots: the items for lists, the variables that change, those that do not, and the
// popped items. The body's results are the first two parts of the next iteration's row, and its arguments the last
// three of this one.
class LoopKernel {
 public:
  explicit LoopKernel(KernelSetup& setup) {
    const Function& whole_condition = setup.attr<FunctionRef>("cond").get();
    const Function& whole_body = setup.attr<FunctionRef>("body").get();
    const size_t changing = classify_variables(whole_condition, whole_body);
    auto condition = std::make_shared<Function>(whole_condition), body = std::make_shared<Function>(whole_body);
    condition->arguments.clear();
    body->arguments.clear();
    body->results.clear();
    for (ListVariable& list : lists_) {
      if (list.kind == ListVariable::Kind::pop) continue;
      list.slot = body->results.size();
      body->results.insert(body->results.end(), list.node->inputs.rbegin(), list.node->inputs.rend() - 1);
    }
    first_variable_ = body->results.size();
    std::vector<Tensor> constants;
    for (const int i : variables_) {
      const bool changes = constants.size() < changing;
      condition->arguments.push_back(whole_condition.arguments[i]);
      body->arguments.push_back(whole_body.arguments[i]);
      if (changes) body->results.push_back(whole_body.results[i]);
      constants.push_back(changes ? Tensor() : setup.node().input(i).value);
    }
    for (ListVariable& list : lists_) {
      if (list.kind != ListVariable::Kind::pop) continue;
      list.slot = first_variable_ + body->arguments.size();
      body->arguments.push_back({list.node, 1});
    }
    result_count_ = body->results.size();
    slot_count_ = first_variable_ + body->arguments.size();
    condition_ = setup.runtime().compile(condition, constants);
    body_ = setup.runtime().compile(body, constants);
  }

  void operator()(std::span<const Tensor> inputs, std::span<Tensor> outputs) const {
    std::vector<TensorList> lists;
    for (const ListVariable& list : lists_) lists.push_back(object_as<TensorList>(inputs[list.variable]));
    // Each iteration writes over the values of the iteration before the last, unless something has kept them.
    std::vector<Tensor> current(slot_count_);
    for (size_t k = 0; k < variables_.size(); ++k) current[first_variable_ + k] = inputs[variables_[k]];
    std::vector<Tensor> next = current;
    std::array<Tensor, 1> holds;
    const Interruption* const interruption = Interruption::of_thread();
    while (true) {
      if (interruption != nullptr) interruption->check();
      condition_(std::span(current).subspan(first_variable_, variables_.size()), holds);
      if (chosen_branch(Selection::condition, holds[0], 2) != 0) break;
      for (size_t k = 0; k < lists.size(); ++k)
        at_node(*lists_[k].node, [&] { take_item(lists_[k], lists[k], current); });
      body_(std::span(current).subspan(first_variable_), std::span(next).first(result_count_));
      for (size_t k = 0; k < lists.size(); ++k)
        at_node(*lists_[k].node, [&] { store_item(lists_[k], lists[k], next); });
      current.swap(next);
    }
    for (size_t k = 0; k < variables_.size(); ++k) outputs[variables_[k]] = std::move(current[first_variable_ + k]);
    for (size_t k = 0; k < lists.size(); ++k) outputs[lists_[k].variable] = variant_tensor(std::move(lists[k]));
  }

 private:
  // Fills in `lists_` and `variables_`, and gives how many of the latter change.
  size_t classify_variables(const Function& condition, const Function& body) {
    UseCounts condition_uses(condition), body_uses(body);
    std::vector<int> invariants;
    for (int i = 0; i < std::ssize(body.arguments); ++i) {
      const auto list = as_list_variable(body, i, body_uses);
      if (list && condition_uses.is_used(condition.arguments[i], 0)) {
        lists_.push_back(*list);
      } else {
        (is_loop_invariant(body, i) ? invariants : variables_).push_back(i);
      }
    }
    variables_.insert(variables_.end(), invariants.begin(), invariants.end());
    return variables_.size() - invariants.size();
  }

  static void take_item(const ListVariable& use, TensorList& list, std::vector<Tensor>& slots) {
    if (use.kind != ListVariable::Kind::pop) return;
    slots[use.slot] = list.pop(described_shape(use.node->input(1).value), Shape::unknown());
  }

  static void store_item(const ListVariable& use, TensorList& list, const std::vector<Tensor>& slots) {
    if (use.kind == ListVariable::Kind::push) list.push(slots[use.slot]);
    if (use.kind == ListVariable::Kind::set) list.set(slots[use.slot + 1].item<int32_t>(), slots[use.slot]);
  }

  std::vector<ListVariable> lists_;
  std::vector<int> variables_;  // The others, in the order of their slots.
  size_t first_variable_ = 0, result_count_ = 0, slot_count_ = 0;
  TensorKernel condition_, body_;
};

}  // namespace

void register_loop_kernels(KernelTable& table) {
  for (const char* op : {"While", "StatelessWhile"}) {
    table.add({.op = op, .prepare_tensors = [](KernelSetup& setup) { return LoopKernel(setup); }, .any_shape = true});
  }
}

}  // namespace engine::internal
