// Refusing to train through a call of a model that runs as in inference only because nobody said which mode it is in.
#pragma once

#include <string>
#include <vector>

#include "engine/graph/node.h"
#include "engine/variables.h"

namespace engine::internal {

// Each passes on the `output` of a call of `model`, with a mark. `layer` is a part of it that asked for the mode.
Value mark_unstated_mode(const Value& output, const std::string& model, const std::string& layer,
                         const std::vector<Variable>& weights);
Value mark_training_mode(const Value& output, const std::string& model);

// Fails if the gradients of `ys` for the variables among `xs` would train through a call without a mode. A model of
// which no weight is among them is not being trained, and inference is right for it.
void require_stated_modes(const std::vector<Output>& ys, const std::vector<Output>& xs,
                          const std::vector<Output>& stops);

}  // namespace engine::internal
