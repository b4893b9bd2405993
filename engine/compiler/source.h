// What the compiler starts from.
#pragma once

#include <memory>
#include <vector>

#include "engine/graph/function.h"
#include "engine/graph/subgraph.h"

namespace engine::internal {

// A subgraph, pruned and ordered once for all the shapes that it is compiled for.
struct Source {
  Source(std::shared_ptr<GraphData> owner, Subgraph part);
  explicit Source(const Function& function);

  std::shared_ptr<GraphData> graph;
  Subgraph subgraph;
  std::vector<Node*> order;
};

}  // namespace engine::internal
