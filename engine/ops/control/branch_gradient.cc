// The gradient of If, Case and calls: the same op over the gradients of the functions.
#include <algorithm>
#include <unordered_map>

#include "engine/graph/graph_data.h"
#include "engine/ops/autodiff/backprop.h"
#include "engine/ops/control/branches.h"
#include "engine/ops/control/lists.h"
#include "engine/ops/control/replacements.h"

namespace engine::internal {
namespace {

class BranchGradient {
 public:
  explicit BranchGradient(const GradientContext& context)
      : context_(context),
        node_(&latest_version(context.node())),
        selection_(selection_of(*node_)),
        first_argument_(selection_ == Selection::none ? 0 : 1) {}

  Values build() {
    std::vector<Values> gradients;
    for (const FunctionRef& branch : branches_of(*node_)) gradients.push_back(differentiate(branch.get()));
    std::vector<int> reached;
    for (int i = 0; i < std::ssize(gradients[0]); ++i) {
      if (std::ranges::any_of(gradients, [&](const Values& branch) { return branch[i].has_value(); }))
        reached.push_back(i);
    }
    if (reached.empty()) return {};

    for (size_t b = 0; b < drafts_.size(); ++b) {
      const Scope scope = drafts_[b].enter();
      for (const int i : reached) {
        drafts_[b].add_result(gradients[b][i].has_value() ? gradients[b][i]
                                                          : zero_gradient(Access::value(forward_[b].arguments()[i])));
      }
      expose_intermediates(b);
    }
    if (forward_[0].results().size() > node_->outputs.size()) {
      node_ = &add_successor(*node_, branch_attrs(selection_, forward_, {}), [] { return Values(); });
    }

    std::deque<Body> backward(drafts_.size());
    for (size_t b = 0; b < drafts_.size(); ++b) {
      const Scope scope = backward[b].enter();
      backward[b].add_results_of(drafts_[b], [&](Output value) { return bind(b, backward[b], value); });
    }
    const Value selector = first_argument_ > 0 ? context_.input(0) : Value();
    const Operation operation = add_branches(selection_, selector, backward, {});
    Values result(context_.input_count());
    for (int k = 0; k < std::ssize(reached); ++k) result[first_argument_ + reached[k]] = operation.output(k);
    return result;
  }

 private:
  // Where the gradient finds a value of the forward function.
  struct Exposed {
    int output;
    bool is_optional;
  };

  // Adds a copy of `function` and a draft of its gradient, and gives the gradient of each argument.
  Values differentiate(const Function& function) {
    Body& forward = forward_.emplace_back();
    for (size_t i = first_argument_; i < node_->inputs.size(); ++i) forward.add_argument(node_->input(i));
    forward.add_results_of(function, forward.arguments());

    Body& draft = drafts_.emplace_back();
    const Scope scope = draft.enter();
    std::vector<Output> ys, xs;
    Values seeds;
    for (int i = 0; i < context_.output_count(); ++i) {
      if (!context_.has_grad(i)) continue;
      ys.push_back(forward.results()[i]);
      seeds.push_back(Access::value(draft.capture(Access::output(context_.grad(i)))));
    }
    std::vector<int> wanted;
    for (int i = 0; i < std::ssize(forward.arguments()); ++i) {
      if (!context_.needs(first_argument_ + i) || !carries_gradient(forward.arguments()[i].info())) continue;
      wanted.push_back(i);
      xs.push_back(forward.arguments()[i]);
    }
    const Values found = backpropagate(ys, seeds, xs);
    Values gradients(forward.arguments().size());
    for (size_t k = 0; k < wanted.size(); ++k) gradients[wanted[k]] = found[k];
    return gradients;
  }

  // Makes results of the forward values that the draft of branch `b` uses. The other branches give none in their place.
  void expose_intermediates(size_t b) {
    Body& forward = forward_[b];
    forward.apply_replacements();
    std::unordered_map<Output, Exposed> results;
    for (int i = 0; i < std::ssize(forward.results()); ++i) {
      const Output result = source_of(forward.results()[i]);
      results[result] = {i, false};
      if (result.node->type != "OptionalFromValue" || result.node->inputs.size() != 1) continue;
      results.try_emplace(source_of(result.node->inputs[0]), Exposed{i, true});
    }
    for (const Output& captured : drafts_[b].needed_captures()) {
      if (captured.node->graph != &forward.graph()) continue;
      const Output value = source_of(latest_version(captured));
      if (forward.position_of(value) || value.node->type == "Const") continue;
      const Exposed added = {static_cast<int>(forward.results().size()), forward_.size() > 1};
      const auto [entry, is_new] = results.try_emplace(value, added);
      exposed_[value] = entry->second;
      if (!is_new) continue;
      for (Body& branch : forward_) {
        const Scope scope = branch.enter();
        const Value inside = Access::value(value);
        branch.add_result(!added.is_optional ? inside : &branch == &forward ? optional_of(inside) : no_optional());
      }
    }
  }

  // What stands in `backward` for a value that the draft of branch `b` captured.
  Output bind(size_t b, Body& backward, Output captured) {
    if (captured.node->graph != &forward_[b].graph()) return backward.capture(captured);
    const Output value = source_of(latest_version(captured));
    if (const auto position = forward_[b].position_of(value)) {
      return backward.capture(node_->inputs[first_argument_ + *position]);
    }
    if (value.node->type == "Const") return {&copy_node(*value.node, backward.graph(), {}, {}, false), 0};
    const auto [index, is_optional] = exposed_.at(value);
    const Output output = backward.capture({node_, index});
    if (!is_optional) return output;
    return Access::output(optional_value(Access::value(output), value.info().dtype, value.info().shape));
  }

  const GradientContext& context_;
  Node* node_;
  const Selection selection_;
  const int first_argument_;
  std::deque<Body> forward_;
  std::deque<Body> drafts_;  // Their captures of forward values are yet to be bound.
  std::unordered_map<Output, Exposed> exposed_;
};

}  // namespace

Values branches_gradient(const GradientContext& context) {
  const auto guard = lock_for_gradient(context.node());
  return BranchGradient(context).build();
}

}  // namespace engine::internal
