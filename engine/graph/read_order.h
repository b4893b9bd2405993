// Keeps the reads of a variable ahead of the writes to it that nothing orders before them.
#pragma once

#include <vector>

#include "engine/graph/node.h"

namespace engine::internal {

// A node that reads a variable, and the first write to that variable that has overtaken it. Both are positions.
struct LateRead {
  int read;
  int write;
  // Only control edges hold the read back. They order it among the writes to its own variable, and nothing else shows.
  bool can_move;
};

// `order` has each node after its `predecessors`, which are positions in it too.
std::vector<LateRead> find_late_reads(const std::vector<Node*>& order,
                                      const std::vector<std::vector<int>>& predecessors);

// `order`, with each read that can move just before its write.
std::vector<Node*> move_reads(const std::vector<Node*>& order, const std::vector<LateRead>& late);

// Whether the node takes a variable, and not a value.
bool touches_a_variable(const Node& node);

}  // namespace engine::internal
