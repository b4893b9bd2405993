// Finding the user's graph from inside a branch or a loop that is being built.
#pragma once

#include <memory>

#include "engine/graph/build.h"
#include "engine/graph/graph_data.h"

namespace engine::internal {

// An extension of a body: the graph in which it is being built.
struct EnclosingGraph {
  std::weak_ptr<GraphData> graph;
};

// The default graph, or if that is a body, the graph around all the bodies. Seeds and variables belong to it.
inline Graph outermost_graph() {
  Graph graph = get_default_graph();
  while (const auto outer = Access::data(graph).extension<EnclosingGraph>().graph.lock()) graph = Access::graph(*outer);
  return graph;
}

}  // namespace engine::internal
