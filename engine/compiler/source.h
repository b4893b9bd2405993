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
  // For a program that has its order.
  Source(std::shared_ptr<GraphData> owner, Subgraph part, std::vector<Node*> nodes)
      : graph(std::move(owner)), subgraph(std::move(part)), order(std::move(nodes)) {}

  // Whether the nodes are the compiler's own: an optimized program, or a part of a plan on the dynamic path.
  bool is_compiled() const;

  std::shared_ptr<GraphData> graph;
  // Holds the subgraph's nodes instead, if its control flow had to be rewritten.
  std::shared_ptr<GraphData> structured;
  Subgraph subgraph;
  std::vector<Node*> order;
};

}  // namespace engine::internal
