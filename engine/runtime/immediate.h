// Computing a node whose inputs are all known.
#pragma once

#include <vector>

#include "engine/runtime/environment.h"

namespace engine::internal {

// Stores the outputs of an inferred node in it. Gives false if the node has no kernel of its own.
bool compute(Node& node, Environment& environment);

void store_outputs(Node& node, std::vector<Tensor> outputs);

}  // namespace engine::internal
