// The names that a model's file gave its tensors. Unlike a node's, they may hold any character.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/graph/node.h"

namespace engine::internal {

// Graph::value looks for such a name first. A value has at most one, and no two values of a graph have the same.
void set_tensor_name(Output value, std::string name);
// Null if it has none.
const std::string* tensor_name(Output value);
// The node is null if no value has that name.
Output find_tensor(const GraphData& graph, std::string_view name);
std::vector<std::string_view> tensor_names(const GraphData& graph);

// Marks a node whose data an importer built into other nodes, so that feeding it would have no effect.
inline constexpr std::string_view kFixedMark = "_fixed";

}  // namespace engine::internal
