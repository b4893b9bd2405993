// A gradient rule that belongs to one node.
#pragma once

#include "engine/graph/op_def.h"

namespace engine::internal {

struct CustomGradient {
  GradientRule rule;
};

}  // namespace engine::internal
