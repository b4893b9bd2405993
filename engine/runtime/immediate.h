// Computing a node whose inputs are all known.
#pragma once

#include <vector>

#include "engine/device/timeline.h"
#include "engine/runtime/environment.h"

namespace engine::internal {

// Stores the outputs of an inferred node in it. Gives false if the node has no kernel of its own.
bool compute(Node& node, Environment& environment);

void store_outputs(Node& node, std::vector<Tensor> outputs);

// The evaluator of engine/graph/builtins.h.
void fold(Node& node);
void execute_eagerly(Node& node);
void at_one_moment(const std::function<void()>& work);
void restart_eager_streams();

// An optimizer's step, a save and a restore of eager variables each take a turn on it.
Timeline& eager_timeline();

}  // namespace engine::internal
