// The gradient of While: a second loop that takes the iterations back, popping what the first one pushed.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "engine/graph/graph_data.h"
#include "engine/math.h"
#include "engine/ops/autodiff/backprop.h"
#include "engine/ops/control/lists.h"
#include "engine/ops/control/loops.h"
#include "engine/ops/control/replacements.h"
#include "engine/ops/control/static_info.h"
#include "engine/ops/precision.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

using Edges = std::unordered_map<const Node*, std::vector<const Node*>>;

std::unordered_set<const Node*> reachable(std::vector<const Node*> pending, Edges& edges) {
  std::unordered_set<const Node*> seen(pending.begin(), pending.end());
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    for (const Node* next : edges[node]) {
      if (seen.insert(next).second) pending.push_back(next);
    }
  }
  return seen;
}

// The loop variables that lie, over any number of iterations, between a wanted input and an output with a gradient.
std::vector<int> active_variables(const GradientContext& context, const Body& body) {
  Edges consumers, producers;
  const auto link = [&](Output from, const Node* to) {
    if (!carries_gradient(from.info())) return;
    consumers[from.node].push_back(to);
    producers[to].push_back(from.node);
  };
  for (const Node* node : body.graph().nodes()) {
    if (node->def != nullptr && !node->def->is_differentiable()) continue;
    for (const Output& input : node->inputs) link(input, node);
  }
  std::vector<const Node*> wanted, seeded;
  for (int i = 0; i < context.input_count(); ++i) {
    const Node* variable = body.arguments()[i].node;
    link(body.results()[i], variable);
    if (context.needs(i)) wanted.push_back(variable);
    if (context.has_grad(i)) seeded.push_back(variable);
  }
  const auto after_wanted = reachable(wanted, consumers), before_seeded = reachable(seeded, producers);
  std::vector<int> active;
  for (int i = 0; i < context.input_count(); ++i) {
    const Output variable = body.arguments()[i];
    if (after_wanted.contains(variable.node) && before_seeded.contains(variable.node) &&
        carries_gradient(variable.info())) {
      active.push_back(i);
    }
  }
  return active;
}

class LoopGradient {
 public:
  explicit LoopGradient(const GradientContext& context)
      : context_(context), node_(&latest_version(context.node())), function_(node_->attr<FunctionRef>("body").get()) {
    for (const TensorInfo& known_info : loop_info(function_, node_->inputs)) forward_.add_argument(known_info);
    forward_.add_results_of(function_, forward_.arguments());
  }

  Values build() {
    const std::vector<int> active = active_variables(context_, forward_);
    if (active.empty()) return {};
    differentiate(active);
    const int counter = count_iterations();
    keep_intermediates(counter);
    if (forward_.results().size() > node_->outputs.size()) extend_forward_loop(counter);

    Values initial = {Access::value({node_, counter})};
    Body condition, backward;
    {
      const Scope scope = condition.enter();
      condition.add_result(greater(condition.add_argument(forward_.arguments()[counter].info()), 0));
    }
    for (const int i : active) initial.push_back(sums_in_float32(i) ? widened(context_.grad(i)) : context_.grad(i));
    build_backward_iteration(backward, initial);
    const Operation loop = add_loop(initial, condition, backward, {});
    Values gradients(context_.input_count());
    for (int k = 0; k < std::ssize(active); ++k) {
      const Value total = loop.output(1 + k);
      gradients[active[k]] = sums_in_float32(active[k]) ? cast(total, gradient_type(active[k])) : total;
    }
    return gradients;
  }

 private:
  DType gradient_type(int variable) const { return gradient_info(forward_.arguments()[variable].info()).dtype; }

  // The gradient of a variable that is handed on unchanged adds up from iteration to iteration, which 16 bits soon stop
  // doing.
  bool sums_in_float32(int variable) const {
    return compute_type(gradient_type(variable)) != gradient_type(variable) && is_loop_invariant(function_, variable);
  }

  void differentiate(const std::vector<int>& active) {
    const Scope scope = draft_.enter();
    std::vector<Output> ys, xs;
    Values arrived, seeds;
    for (const int i : active) {
      xs.push_back(forward_.arguments()[i]);
      ys.push_back(forward_.results()[i]);
      TensorInfo known_info = gradient_info(xs.back().info());
      if (sums_in_float32(i)) known_info.dtype = float32;
      arrived.push_back(draft_.add_argument(known_info));
      seeds.push_back(sums_in_float32(i) ? Value() : arrived.back());
    }
    const Values gradients = backpropagate(ys, seeds, xs);
    for (size_t k = 0; k < xs.size(); ++k) {
      const Value gradient = gradients[k].has_value() ? gradients[k] : zero_gradient(Access::value(xs[k]));
      draft_.add_result(seeds[k].has_value() ? gradient : arrived[k] + widened(gradient));
    }
    forward_.apply_replacements();
  }

  int count_iterations() {
    if (node_->find_attr(kIterationCounter) != nullptr) {
      const int64_t counter = node_->attr<int64_t>(kIterationCounter);
      require(counter >= 0 && counter < std::ssize(node_->inputs), "the attribute '{}' is out of range",
              kIterationCounter);
      return static_cast<int>(counter);
    }
    const Scope scope = forward_.enter();
    forward_.add_result(add(forward_.add_argument({.dtype = int32, .shape = {}}), 1));
    return static_cast<int>(node_->inputs.size());
  }

  // The input of the loop that `value` equals on every iteration.
  std::optional<Output> invariant_input(Output value) const {
    const auto position = forward_.position_of(value);
    if (!position || *position >= function_.arguments.size() || !is_loop_invariant(function_, *position)) return {};
    return node_->inputs[*position];
  }

  // Gives each forward value that the draft uses a list, unless an earlier gradient has.
  void keep_intermediates(int counter) {
    for (int i = counter + 1; i < std::ssize(forward_.results()); ++i) {
      const Node& push = *source_of(forward_.results()[i]).node;
      if (push.type == "TensorListPushBack") lists_[source_of(push.inputs.at(1))] = i;
    }
    const Scope scope = forward_.enter();
    for (const Output& captured : draft_.needed_captures()) {
      if (captured.node->graph != &forward_.graph()) continue;
      const Output value = source_of(latest_version(captured));
      if (invariant_input(value) || value.node->type == "Const") continue;
      if (!lists_.try_emplace(value, static_cast<int>(forward_.results().size())).second) continue;
      const Value list = forward_.add_argument(container_info(value.info().dtype, value.info().shape));
      forward_.add_result(list_push(list, Access::value(value)));
    }
  }

  void extend_forward_loop(int counter) {
    Body condition;
    for (const Output& variable : forward_.arguments()) condition.add_argument(variable.info());
    condition.add_results_of(node_->attr<FunctionRef>("cond").get(), condition.arguments());
    Attrs attrs = loop_attrs(condition, forward_, {});
    attrs.emplace_back(kIterationCounter, counter);
    node_ = &add_successor(*node_, std::move(attrs), [&] {
      Values initial;
      for (int i = static_cast<int>(node_->inputs.size()); i < std::ssize(forward_.arguments()); ++i) {
        const TensorInfo& list = forward_.arguments()[i].info();
        initial.push_back(i == counter ? constant(0) : empty_list(list.element_dtype, Shape::unknown()));
      }
      return initial;
    });
  }

  // The variables are the iterations left, the gradients, and the lists, which this adds to `initial`.
  void build_backward_iteration(Body& backward, Values& initial) {
    const Scope scope = backward.enter();
    backward.add_result(subtract(backward.add_argument({.dtype = int32, .shape = {}}), 1));
    for (const Output& seed : draft_.arguments()) backward.add_argument(seed.info());
    std::unordered_map<Output, Output> popped;
    Values shorter_lists;
    backward.add_results_of(draft_, [&](Output captured) -> Output {
      if (const auto position = draft_.position_of(captured)) return backward.arguments()[1 + *position];
      if (captured.node->graph != &forward_.graph()) return backward.capture(captured);
      const Output value = source_of(latest_version(captured));
      if (const auto input = invariant_input(value)) return backward.capture(*input);
      if (value.node->type == "Const") return {&copy_node(*value.node, backward.graph(), {}, {}, false), 0};
      if (!popped.contains(value)) {
        const TensorInfo& item = value.info();
        initial.push_back(Access::value({node_, lists_.at(value)}));
        const Value list = backward.add_argument(container_info(item.dtype, item.shape));
        const auto [rest, last] = list_pop(list, item.dtype, shape_description(item.shape));
        shorter_lists.push_back(rest);
        popped[value] = Access::output(last);
      }
      return popped[value];
    });
    for (const Value& list : shorter_lists) backward.add_result(list);
  }

  const GradientContext& context_;
  Node* node_;
  const Function& function_;
  Body forward_;
  Body draft_;                             // Its captures of forward values are yet to be bound.
  std::unordered_map<Output, int> lists_;  // The loop variable that keeps a forward value.
};

}  // namespace

Values loop_gradient(const GradientContext& context) {
  const auto guard = lock_for_gradient(context.node());
  return LoopGradient(context).build();
}

}  // namespace engine::internal
