// Computing a node whose inputs are all known.
#pragma once

#include <vector>

#include "engine/runtime/environment.h"

namespace engine::internal {

// Stores the outputs of an inferred node in it. Gives false if the node has no kernel of its own.
bool compute(Node& node, Environment& environment);

void store_outputs(Node& node, std::vector<Tensor> outputs);

// The evaluator of engine/graph/builtins.h.
void fold(Node& node);
void execute_eagerly(Node& node);
void restart_eager_streams();

}  // namespace engine::internal
