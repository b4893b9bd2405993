// The engine of gradients(), for gradient rules that differentiate a subgraph.
#pragma once

#include <vector>

#include "engine/graph/op_def.h"

namespace engine::internal {

// The gradient of each of `xs`, or an empty Value where none arrives, given `seeds` for `ys`. An empty seed is skipped.
// Nothing flows back through `stops`. New nodes go where the current scopes put them, so the walked nodes may belong to
// another graph if the graph being built can capture their values.
Values backpropagate(const std::vector<Output>& ys, const Values& seeds, const std::vector<Output>& xs,
                     const std::vector<Output>& stops = {});

// Whether gradients flow through a value: floats, and variables or lists that may hold floats.
bool carries_gradient(const TensorInfo& info);

}  // namespace engine::internal
