// A rule of simplification for the gradient of a tensor that is read slice by slice.
#pragma once

#include "engine/graph.h"
#include "engine/graph/node.h"

namespace engine::internal {

// Each slice's gradient is padded with zeros to the whole tensor, and an AddN sums them. Slices that do not overlap are
// concatenated instead, which needs one buffer and not one for each. Empty if `node` is no such sum.
Value sums_of_slices(const Node& node);

}  // namespace engine::internal
