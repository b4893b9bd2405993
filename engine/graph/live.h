// Eager values that are computed again for each use, as a variable is read again. A learning-rate schedule is one.
#pragma once

#include <functional>

#include "engine/graph.h"
#include "engine/graph/node.h"

namespace engine::internal {

// What `recipe` builds: once in a graph, and in eager mode for each use. It must always give one type and shape.
Value live_value(std::function<Value()> recipe);

bool is_live(const Node& node);

// What a live node's recipe gives now.
Value current_value(const Node& node);

}  // namespace engine::internal
