// Declaring coarse ops, and writing them out as their composites.
#include "engine/ops/coarse.h"

#include <algorithm>
#include <unordered_set>

#include "engine/graph/graph_data.h"
#include "engine/graph/traits.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

// Has each reader of `from` read the matching one of `to`.
void redirect(const std::vector<Node*>& readers, const Node& from, const std::vector<Output>& to) {
  for (Node* reader : readers) {
    for (Output& input : reader->inputs) {
      if (input.node == &from) input = to[input.index];
    }
  }
}

// The outputs of the composite of `node`, and of the composites of the coarse ops in that.
std::vector<Output> lower_fully(const Node& node, const std::vector<Output>& inputs, GraphData& graph) {
  const size_t first = graph.size();
  Node results;
  results.inputs = to_outputs(node.def->lower(LowerContext(node, to_values(inputs))));
  std::vector<Node*> parts = graph.nodes(first);
  parts.push_back(&results);
  for (const Node* part : parts) {
    if (has_trait(*part, Trait::coarse)) redirect(parts, *part, lower_fully(*part, part->inputs, graph));
  }
  return results.inputs;
}

// Inputs before their readers.
void collect(Node& node, std::unordered_set<const Node*>& seen, std::vector<Node*>& order) {
  if (!seen.insert(&node).second) return;
  for (const Output& input : node.inputs) collect(*input.node, seen, order);
  for (Node* input : node.control_inputs) collect(*input, seen, order);
  order.push_back(&node);
}

}  // namespace

OpDef coarse_op(OpDef def) {
  def.traits = static_cast<Trait>(static_cast<uint64_t>(def.traits) | static_cast<uint64_t>(Trait::coarse));
  return def.gradient ? def : differentiate_by_lowering(std::move(def));
}

Expansion expand_coarse_op(const Node& node) {
  Expansion expansion{.owner = std::make_shared<GraphData>()};
  const Scope scope = enter({.graph = expansion.owner, .device = node.device, .origin = &node.source()});
  Node& arguments = expansion.owner->add(Node());
  std::vector<Output> inputs;
  for (const Output& input : node.inputs) {
    inputs.push_back({&arguments, static_cast<int>(inputs.size())});
    arguments.outputs.emplace_back(input.info()).is_ref = false;
  }
  const Values outputs = to_values(at_node(node, [&] { return lower_fully(node, inputs, *expansion.owner); }));
  std::vector<Operation> writes;
  for (Node* part : expansion.owner->nodes()) {
    if (part->effect == Effect::writes_variables) writes.push_back(Access::operation(*part));
  }
  const Scope after = control_dependencies(writes);
  const Operation last = make_operation(outputs.empty()       ? "NoOp"
                                        : outputs.size() == 1 ? "Identity"
                                                              : "IdentityN",
                                        outputs);

  std::unordered_set<const Node*> seen = {&arguments};
  collect(Access::node(last), seen, expansion.parts);
  for (Node* part : expansion.parts) {
    // The others come after one of these.
    if (part->inputs.empty() || std::ranges::count(part->inputs, &arguments, &Output::node) > 0) {
      part->control_inputs.insert(part->control_inputs.end(), node.control_inputs.begin(), node.control_inputs.end());
    }
  }
  redirect(expansion.parts, arguments, node.inputs);
  return expansion;
}

}  // namespace engine::internal
