// Finding the storage of variables.
#include "engine/io/checkpoint/stored_variables.h"

#include <unordered_set>

#include "engine/graph/build.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/infer.h"
#include "engine/graph/traits.h"
#include "engine/ops/precision.h"
#include "engine/ops/state/eager_variables.h"
#include "engine/ops/state/slices.h"
#include "engine/ops/state/training_state.h"
#include "engine/runtime/immediate.h"
#include "engine/runtime/session_state.h"

namespace engine::internal {
namespace {

StoredVariable stored(const Node& node, Tensor handle, bool trainable) {
  return {std::move(handle), trainable, find_attr(node.attrs, kMasterCopyMark) != nullptr,
          find_attr(node.attrs, kTrainingStateMark) != nullptr};
}

bool is_transient(const Node& handle) { return find_attr(handle.attrs, kTransientMark) != nullptr; }

// Reference variables too are resources in a session.
Tensor handle_of(const Node& variable, Environment& environment) {
  Node handle;
  handle.type = "VarHandleOp";
  handle.attrs = variable.attrs;
  if (variable.type != handle.type) set_attr(handle.attrs, "shape", variable.outputs.at(0).shape);
  handle.origin = &variable;
  handle.graph = variable.graph;
  infer(handle);
  at_node(handle, [&] { compute(handle, environment); });
  return handle.outputs[0].value;
}

}  // namespace

StoredVariables variables_of(SessionState& session, const std::optional<std::vector<Variable>>& chosen) {
  const GraphData& graph = Access::data(session.graph());
  std::vector<Node*> nodes;
  if (chosen) {
    for (const Variable& variable : *chosen) {
      nodes.push_back(Access::output(variable.handle()).node);
      require(nodes.back()->graph == &graph, "the variable '{}' is not in the session's graph", variable.name());
    }
  } else {
    // Not the collection, which imported variables may never have joined.
    nodes = graph.nodes();
    std::erase_if(nodes, [](const Node* node) { return !has_trait(*node, Trait::variable) || is_transient(*node); });
  }
  std::unordered_set<const Node*> trainable;
  for (const Output& member : graph.collection(kTrainableVariables)) {
    trainable.insert(member.node->inputs.empty() ? member.node : member.node->inputs[0].node);
  }
  StoredVariables variables;
  for (const Node* node : nodes) {
    variables.emplace(node->name, stored(*node, handle_of(*node, session.environment()), trainable.contains(node)));
  }
  return variables;
}

StoredVariables variables_of_eager_mode(const std::optional<std::vector<Variable>>& chosen) {
  StoredVariables variables;
  for (const Variable& variable : chosen ? *chosen : eager_variables()) {
    const Output handle = Access::output(variable.handle());
    if (!chosen && is_transient(*handle.node)) continue;
    require(handle.node->graph == nullptr,
            "the variable '{}' belongs to a graph, so saving or restoring it needs its Session", variable.name());
    variables.emplace(variable.name(), stored(*handle.node, handle.info().value, variable.trainable()));
  }
  return variables;
}

}  // namespace engine::internal
