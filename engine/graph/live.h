// Eager values that depend on a step: schedules, which are computed again for each use as a variable is read again, and
// whatever is computed from them or from a variable, which remembers its formula.
#pragma once

#include <functional>
#include <vector>

#include "engine/graph/node.h"
#include "engine/operand.h"

namespace engine::internal {

// On the handle of a layer's eager variable, which is never a step or a rate.
inline constexpr std::string_view kLayerWeightMark = "_layer_weight";

// What `recipe` builds: once in a graph, and in eager mode for each use. It must always give one type and shape,
// and take the `current_value` of its operands.
Value live_value(std::function<Value()> recipe);

bool is_live(const Node& node);

// What `setting` would be now if it were built again, as a graph does in each run. Where that cannot be told, it fails.
Operand current_value(const Operand& setting);

// Takes an eager operation that has just run on `inputs`, which stand for `operands`, and gives what its caller gets.
// A scalar that is made only of schedules and literals is live itself. Anything else keeps the data that it has.
Operation with_formula(const Operation& operation, const Operands& operands, const std::vector<Value>& inputs);

// The `results` of an eager branch or loop, which has no formula: `current_value` refuses them if `choice` can change.
std::vector<Value> chosen_by(const Value& choice, std::vector<Value> results);

}  // namespace engine::internal
