// The summaries that `engine run --logdir` adds to a run.
#pragma once

#include <vector>

#include "engine/graph.h"

namespace engine::cli {

struct Summaries {
  std::vector<Value> values;      // TensorFlow 1's, to fetch.
  std::vector<Operation> writes;  // TensorFlow 2's, to run.
};

bool is_summary(const Value& value);

// Those of the graph that can go along with a run of `roots` given `fed`, and change no other variables than it does.
// Each of the rest gets a warning.
Summaries summaries_for(const Graph& graph, const std::vector<Value>& fed, const std::vector<Operation>& roots);

}  // namespace engine::cli
