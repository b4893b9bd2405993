// Finding the constants of a frozen graph that hold the mean or variance of a normalization.
#pragma once

#include <string>
#include <unordered_set>

#include "proto/graph.pb.h"

namespace engine::internal {

// The names of those nodes, which gradient descent would ruin.
std::unordered_set<std::string> batch_norm_statistics(const proto::GraphDef& def);

}  // namespace engine::internal
