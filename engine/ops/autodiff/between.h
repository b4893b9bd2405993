// Finding the nodes that lie between the two ends of a derivative.
#pragma once

#include <functional>
#include <unordered_set>
#include <vector>

#include "engine/graph/node.h"
#include "engine/ops/control/replacements.h"

namespace engine::internal {

struct Between {
  // The nodes that depend on some x and that some y depends on, each after its inputs.
  std::vector<Node*> nodes;
  // The xs, and the outputs of those nodes.
  std::unordered_set<Output> values;
};

// Follows only the values that `passes` accepts. It does not recurse.
Between find_between(const std::vector<Output>& ys, const std::vector<Output>& xs,
                     const std::function<bool(Output)>& passes, const Substitution& replace = {});

}  // namespace engine::internal
