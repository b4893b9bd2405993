// The names that a model's file gave its tensors. Unlike a node's, they may hold any character.
#pragma once

#include <string>
#include <string_view>

#include "engine/graph/node.h"

namespace engine::internal {

// Graph::value looks for such a name first. A value has at most one, and no two values of a graph have the same.
void set_tensor_name(Output value, std::string name);
// Null if it has none.
const std::string* tensor_name(Output value);
// The node is null if no value has that name.
Output find_tensor(const GraphData& graph, std::string_view name);

}  // namespace engine::internal
