// Eager nodes that run only when their result is first used. The gradient of an embedding table is one, so that an
// optimizer can take the rows that it is made of instead.
#pragma once

#include <string_view>
#include <vector>

#include "engine/graph.h"
#include "engine/graph/node.h"

namespace engine::internal {

// The op must be pure, and `inputs` eager values that are not variables. The node keeps them.
Value defer_op(std::string_view type, const std::vector<Value>& inputs);

// It stays true after the node has run.
bool is_deferred(const Node& node);

// Runs a deferred node, unless it has run.
void compute_deferred(Node& node);

}  // namespace engine::internal
