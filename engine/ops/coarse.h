// Coarse ops: those that TensorFlow lacks, and that a composite of its ops defines. A kernel is optional.
#pragma once

#include <memory>
#include <vector>

#include "engine/graph/op_def.h"

namespace engine::internal {

// Gives `def` Trait::coarse. Its lowering must work on unknown shapes and on `const` inputs that are not known. Without
// a gradient rule it gets the lowering's.
OpDef coarse_op(OpDef def);

// The ordinary nodes that stand for a coarse one, for an exporter to write in its place.
struct Expansion {
  std::shared_ptr<GraphData> owner;
  // Nameless and in order. They read the coarse node's own inputs, and wait for its control inputs. The last is an
  // Identity or IdentityN with its outputs, or a NoOp if it has none, and comes after their writes to variables.
  std::vector<Node*> parts;
};

Expansion expand_coarse_op(const Node& node);

}  // namespace engine::internal
