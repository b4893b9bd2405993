// recompute_grad marks nodes, and the backward pass differentiates copies of them. The forward graph stays as it is, so
// gradients reach whatever the function captured, and files keep the marks.
#include "engine/ops/autodiff/recompute.h"

#include <algorithm>

#include "engine/array.h"
#include "engine/derivatives.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/traits.h"
#include "engine/ops/support.h"

namespace engine {
namespace internal {
namespace {

// The name of the call of recompute_grad that a node belongs to.
constexpr std::string_view kRegion = "_recompute";
// On the view through which copies read a kept value. It differs for each, so that no copy is a common subexpression.
constexpr std::string_view kBarrier = "_recomputed_from";

bool is_in(const Node& node, const std::string& region) {
  const Attr* mark = find_attr(node.attrs, kRegion);
  return mark != nullptr && mark->is<std::string>() && mark->as<std::string>() == region;
}

// Random numbers cannot be drawn again. The mask that dropout makes of them takes a quarter of their room.
bool can_repeat(const Node& node) {
  if (node.effect != Effect::none || node.inputs.empty() || node.outputs.empty()) return false;
  const auto is_mask = [&](Output input) {
    while (input.node->type == "Identity" && !input.node->inputs.empty()) input = input.node->inputs[0];
    return node.outputs[0].dtype == boolean && varies(*input.node);
  };
  // A reference may hold something else by then.
  return std::ranges::none_of(node.inputs, [&](Output input) { return input.info().is_ref || is_mask(input); });
}

// Products keep constants and weights packed only if they see them directly.
bool needs_barrier(Output kept) {
  return kPlain.contains(kept.info().dtype) && !kept.info().value.has_value() &&
         !has_trait(*kept.node, Trait::variable_read);
}

// Two views, which cost nothing. The compiler would drop a single one, since it changes no shape.
Value barrier(const Value& kept) {
  const Value wider = make_op("ExpandDims", {kept, 0}, {{std::string(kBarrier), build_context().name_prefix}});
  return squeeze(wider, {0});
}

}  // namespace

const Node& Recomputation::stand_in(Node& node, const Value& gradient, const Substitution& replace) {
  if (node.graph == nullptr || find_attr(node.attrs, kRegion) == nullptr) return node;
  const auto& region = node.attr<std::string>(kRegion);
  const auto [entry, is_new] = regions_.try_emplace(region);
  Replay& replay = entry->second;
  if (is_new) replay.replace = replace;
  const auto is_missing = [&](Output edge) {
    return edge.index >= 0 && is_in(*edge.node, region) && !replay.nodes.contains(edge.node);
  };
  for (Node* original : nodes_behind({{&node, 0}}, is_missing, replace)) {
    for (const Output& input : original->inputs) {
      const Output kept = replace(input);
      if (replay.values.contains(kept) || !needs_barrier(kept)) continue;
      const Scope late = control_dependencies({gradient.operation()});
      replay.values[kept] = barrier(Access::value(kept));
    }
    const Operation copy = rebuild(*original, replay.inputs_of(*original));
    std::erase_if(Access::node(copy).attrs, [](const auto& attr) { return attr.first == kRegion; });
    replay.set(*original, copy.outputs());
  }
  return Access::node(replay.nodes.at(&node).at(0));
}

}  // namespace internal

std::vector<Value> recompute_grad(const ListFunction& fn, const Operands& xs) {
  using namespace internal;
  Values inputs;
  for (const Operand& x : xs) inputs.push_back(convert_to_tensor(x));
  const int64_t first_id = next_node_id();
  // No name scope is opened, so that variables have the same names with and without recomputation.
  Values results = fn(inputs);
  if (results.empty() || Access::output(results[0]).node->graph == nullptr) return results;
  GraphData& graph = *Access::output(results[0]).node->graph;
  const auto guard = graph.lock();
  const std::string region = graph.unique_name("recompute");
  const auto is_inside = [&](Output edge) { return edge.node->id >= first_id && edge.node->graph == &graph; };
  for (Node* node : nodes_behind(to_outputs(results), is_inside)) {
    // The nodes of an inner call keep their own region.
    if (can_repeat(*node) && find_attr(node->attrs, kRegion) == nullptr) set_attr(node->attrs, kRegion, region);
  }
  return results;
}

Value recompute_grad(const ValueFunction& fn, const Operand& x) {
  return recompute_grad([&](const std::vector<Value>& xs) { return std::vector{fn(xs[0])}; }, Operands{x})[0];
}

}  // namespace engine
