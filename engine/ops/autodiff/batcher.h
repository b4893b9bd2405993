// Turning the nodes that compute one example into those that compute all.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/graph/op_def.h"

namespace engine::internal {

// What a function built, or computed eagerly, for one example.
struct Trace {
  int64_t first_id = 0;  // Older nodes are outside it.
  Values examples = {};
  Values results = {};
};

// The results for all `count` rows of `elems`, or nothing if only a loop around the whole trace can give them.
std::optional<Values> batch_trace(const Trace& trace, const Values& elems, const Value& count);

// The results of a trace in a graph for other examples. Only what depends on those, or is random, is built again.
Values replay_trace(const Trace& trace, const Values& examples);

}  // namespace engine::internal
