// Marking the calls of models, and looking for the marks behind a loss.
#include "engine/ops/autodiff/unstated_mode.h"

#include <algorithm>

#include "engine/graph/build.h"
#include "engine/graph/nested_nodes.h"
#include "engine/graph/op_def.h"
#include "engine/ops/autodiff/backprop.h"
#include "engine/ops/autodiff/between.h"

namespace engine::internal {
namespace {

using Names = std::vector<std::string>;

// The first two name the model.
constexpr const char *kUnstated = "_unstated_mode", *kTraining = "_training_mode";
constexpr const char *kLayer = "_layer", *kWeights = "_weights";

bool is_trained(const Node& mark, const std::vector<Output>& xs) {
  const Attr* weights = find_attr(mark.attrs, kWeights);
  if (weights == nullptr) return true;  // Such as a Dropout by itself, which is a part of whatever is trained.
  const auto is_weight = [&](Output x) { return std::ranges::count(weights->as<Names>(), x.node->name) > 0; };
  // No gradient reaches the weights from what was computed before a tape began.
  return !mark.inputs.empty() && std::ranges::any_of(xs, is_weight);
}

// As in `cond(is_training, [&] { return model(x, Mode::training); }, [&] { return model(x); })`.
bool trains_in_another_branch(const Node& mark, const std::vector<const Node*>& nodes) {
  return std::ranges::any_of(nodes, [&](const Node* other) {
    const Attr* model = find_attr(other->attrs, kTraining);
    return model != nullptr && other->graph != mark.graph &&
           model->as<std::string>() == mark.attr<std::string>(kUnstated);
  });
}

void check_marks(const Node& node, const std::vector<Output>& xs) {
  if (node.imported) return;  // It was exported for inference, and its mode can no longer be stated.
  const std::vector<const Node*> nodes = nested_nodes(node);
  for (const Node* mark : nodes) {
    if (find_attr(mark->attrs, kUnstated) == nullptr || mark->imported) continue;
    require(!is_trained(*mark, xs) || trains_in_another_branch(*mark, nodes),
            "'{}' was called without a mode, so the layer '{}' would be trained as it acts in inference; pass "
            "Mode::training to that call, or Mode::inference if you mean it",
            mark->attr<std::string>(kUnstated), mark->attr<std::string>(kLayer));
  }
}

}  // namespace

Value mark_unstated_mode(const Value& output, const std::string& model, const std::string& layer,
                         const std::vector<Variable>& weights) {
  Attrs attrs = {{kUnstated, model}, {kLayer, layer}};
  Names names;
  for (const Variable& weight : weights) names.push_back(weight.name());
  if (!names.empty()) attrs.emplace_back(kWeights, std::move(names));
  const Scope in_its_box = name_scope(layer + '/');
  return make_op("Identity", {output}, std::move(attrs), "without_mode");
}

Value mark_training_mode(const Value& output, const std::string& model) {
  return make_op("Identity", {output}, {{kTraining, model}});
}

void require_stated_modes(const std::vector<Output>& ys, const std::vector<Output>& xs,
                          const std::vector<Output>& stops) {
  const auto is_variable = [](Output x) { return x.info().dtype == DType::resource || x.info().is_ref; };
  if (std::ranges::none_of(xs, is_variable)) return;
  // All that is behind the ys counts, not only what is after the xs: a model may begin with Dropout.
  find_between(ys, {}, [&](Output value) {
    const Node& node = *value.node;
    if (!carries_gradient(value.info()) || std::ranges::count(stops, value) > 0) return false;
    check_marks(node, xs);
    return node.def != nullptr && node.def->is_differentiable();
  });
}

}  // namespace engine::internal
