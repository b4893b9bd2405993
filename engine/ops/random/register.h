// Registers the random ops.
#pragma once

#include "engine/graph/registry.h"

namespace engine::internal {

void register_random_ops(OpRegistry& registry);

}  // namespace engine::internal
