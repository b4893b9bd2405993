// The record that each graph keeps of its replaced nodes.
#include "engine/ops/control/replacements.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "engine/graph/graph_data.h"
#include "engine/graph/infer.h"

namespace engine::internal {
namespace {

struct Replacements {
  struct Record {
    Substitution substitution;
    std::vector<Node*> triggers;
  };
  std::vector<Record> records;  // Oldest first.
  Substitution all;
};

template <class Key>
Key end_of_chain(const std::unordered_map<Key, Key>& links, Key key) {
  for (auto link = links.find(key); link != links.end(); link = links.find(key)) key = link->second;
  return key;
}

}  // namespace

void Substitution::include(const Substitution& other) {
  outputs.insert(other.outputs.begin(), other.outputs.end());
  nodes.insert(other.nodes.begin(), other.nodes.end());
}

Output Substitution::operator()(Output output) const { return end_of_chain(outputs, output); }

Node* Substitution::operator()(Node* node) const { return end_of_chain(nodes, node); }

void record_replacement(GraphData& graph, Substitution substitution, std::vector<Node*> triggers) {
  const auto guard = graph.lock();
  auto& replacements = graph.extension<Replacements>();
  replacements.all.include(substitution);
  replacements.records.push_back({std::move(substitution), std::move(triggers)});
}

void record_successor(Node& older, Node& successor) {
  Substitution substitution{.nodes = {{&older, &successor}}};
  for (int i = 0; i < std::ssize(older.outputs); ++i) substitution.outputs[{&older, i}] = {&successor, i};
  record_replacement(*older.graph, std::move(substitution), {&successor});
}

Node& latest_version(const Node& node) {
  const auto guard = node.graph->lock();
  return *node.graph->extension<Replacements>().all(const_cast<Node*>(&node));
}

Output latest_version(Output value) {
  const auto guard = value.node->graph->lock();
  return value.node->graph->extension<Replacements>().all(value);
}

Substitution all_replacements(GraphData& graph) {
  const auto guard = graph.lock();
  return graph.extension<Replacements>().all;
}

Substitution replacements_for(GraphData& graph, const std::vector<Node*>& nodes) {
  const auto guard = graph.lock();
  const auto& records = graph.extension<Replacements>().records;
  Substitution chosen;
  if (records.empty()) return chosen;
  std::unordered_set<Node*> needed(nodes.begin(), nodes.end());
  for (const auto& [substitution, triggers] : std::views::reverse(records)) {
    if (std::ranges::none_of(triggers, [&](Node* trigger) { return needed.contains(trigger); })) continue;
    chosen.include(substitution);
    for (const auto& [older, successor] : substitution.nodes) needed.insert(older);
  }
  return chosen;
}

std::optional<Node> forwarding_node(const Node& node) {
  const auto guard = node.graph->lock();
  const Substitution& all = node.graph->extension<Replacements>().all;
  auto* older = const_cast<Node*>(&node);
  if (all(older) == older) return std::nullopt;
  Node forwarder;
  forwarder.name = node.name;
  forwarder.device = node.device;
  for (int i = 0; all.outputs.contains({older, i}); ++i) forwarder.inputs.push_back(all(Output{older, i}));
  if (forwarder.inputs.empty() && !node.outputs.empty()) return std::nullopt;
  if (forwarder.inputs.empty()) forwarder.control_inputs.push_back(all(older));
  forwarder.type = forwarder.inputs.empty() ? "NoOp" : forwarder.inputs.size() == 1 ? "Identity" : "IdentityN";
  infer(forwarder);
  return forwarder;
}

}  // namespace engine::internal
