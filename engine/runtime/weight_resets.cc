// Finding the initializers among a run's targets.
#include "engine/runtime/weight_resets.h"

#include <algorithm>
#include <unordered_set>

#include "engine/graph/graph_data.h"
#include "engine/variables.h"

namespace engine::internal {

std::shared_ptr<WeightResets> WeightResets::of(Runtime& runtime) {
  return std::static_pointer_cast<WeightResets>(
      runtime.state("weight resets", [] { return std::make_shared<WeightResets>(); }));
}

bool initializes_weights(const Subgraph& subgraph) {
  std::unordered_set<const Node*> groups, handles;
  for (std::vector<Node*> pending = subgraph.targets; !pending.empty();) {
    const Node& node = *pending.back();
    pending.pop_back();
    if (!node.inputs.empty() && find_attr(node.attrs, kInitializerMark) != nullptr) handles.insert(node.inputs[0].node);
    if (node.type == "NoOp" && groups.insert(&node).second) {
      pending.insert(pending.end(), node.control_inputs.begin(), node.control_inputs.end());
    }
  }
  if (handles.empty()) return false;
  return std::ranges::any_of(subgraph.targets[0]->graph->collection(kTrainableVariables), [&](Output read) {
    return !read.node->inputs.empty() && handles.contains(read.node->inputs[0].node);
  });
}

}  // namespace engine::internal
