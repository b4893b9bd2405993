// Nodes that do the work of older ones, and more.
//
// The gradient of a branch or loop needs values from its inside. A node never changes, since sessions may be running
// it, so the gradient adds a successor that has those values as further outputs. A run that needs the successor uses it
// in place of the older node, and thus runs the subgraph once; any other run is spared the extra work.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "engine/graph/node.h"

namespace engine::internal {

struct Substitution {
  std::unordered_map<Output, Output> outputs;
  std::unordered_map<Node*, Node*> nodes;  // As control inputs and targets.

  bool empty() const { return outputs.empty() && nodes.empty(); }
  void include(const Substitution& other);

  // These follow a chain of replacements to its end.
  Output operator()(Output output) const;
  Node* operator()(Node* node) const;
};

// Notes that `substitution` applies to every run that needs one of `triggers`, or a successor of one.
void record_replacement(GraphData& graph, Substitution substitution, std::vector<Node*> triggers);
// The same for a node whose first outputs are those of `older`.
void record_successor(Node& older, Node& successor);

// The last in the line of successors of `node`.
Node& latest_version(const Node& node);
Output latest_version(Output value);

Substitution all_replacements(GraphData& graph);
// Those for a run that needs `nodes`.
Substitution replacements_for(GraphData& graph, const std::vector<Node*>& nodes);

// For files, which know no replacements: a node of the same name that only passes on the outputs of what replaces it.
// Empty if nothing does.
std::optional<Node> forwarding_node(const Node& node);

}  // namespace engine::internal
