// Algebra on a specialized program. Every rule keeps NaN, infinities and the sign of zero as they are.
#pragma once

#include "engine/device/kernel.h"

namespace engine::internal {

// Whether there is a rule for the node, whose kernel is given if it has one.
bool may_simplify(const Node& node, const KernelDef* kernel);

// Builds, in the current graph, something cheaper that equals the node's only output. Gives an empty Value if no rule
// applies. The node's inputs have been simplified already.
Value simplify(const Node& node, const KernelDef* kernel);

}  // namespace engine::internal
