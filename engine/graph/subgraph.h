// The part of a graph that one run needs, in the order in which it runs.
#pragma once

#include <vector>

#include "engine/graph/node.h"

namespace engine::internal {

struct Subgraph {
  std::vector<Output> feeds;
  std::vector<Output> fetches;
  std::vector<Node*> targets;
};

// The nodes that the fetches and targets depend on, stopping at feeds, in no particular order. It accepts cycles.
std::vector<Node*> prune(const Subgraph& subgraph);

// The same nodes, each after its inputs. Writes to variables come as late as they can, so that a read which nothing
// orders after a write sees the old value. Fails on a cycle, naming a node of it.
std::vector<Node*> schedule(const Subgraph& subgraph);

}  // namespace engine::internal
