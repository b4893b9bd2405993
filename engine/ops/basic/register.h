// The ops that every graph is made of.
#pragma once

#include "engine/graph/registry.h"

namespace engine::internal {

void register_input_ops(OpRegistry& registry);

}  // namespace engine::internal
