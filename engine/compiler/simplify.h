// Algebra on a specialized program. Every rule keeps NaN, infinities and the sign of zero as they are.
#pragma once

#include "engine/device/kernel.h"

namespace engine::internal {

// Builds, in the current graph, something cheaper that equals the node's only output. Gives an empty Value if no rule
// applies. The node's inputs have been simplified already.
Value simplify(const Node& node, const KernelTable& kernels);

}  // namespace engine::internal
