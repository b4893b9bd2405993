// Looking inside a node's branches, loop bodies and called functions.
#pragma once

#include <vector>

#include "engine/graph/node.h"

namespace engine::internal {

// `node` itself, and then the nodes of its functions at any depth. Each function is visited once.
std::vector<const Node*> nested_nodes(const Node& node);

}  // namespace engine::internal
