// Graphs as TensorBoard draws them.
#pragma once

#include <string>

#include "engine/graph.h"

namespace engine::internal {

// A binary GraphDef in which each node has `_output_shapes`, and big constants have lost their elements.
std::string graph_def_for_display(const Graph& graph);

}  // namespace engine::internal
