// Finding the node that first produces NaN or an infinity.
#pragma once

#include <span>

#include "engine/graph/node.h"

namespace engine::internal {

// Fails if an output holds NaN, or an infinity that the node did not merely pass on: masks hold those on purpose.
// `written` are the variables that it changed.
void check_node_numerics(const Node& node, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                         std::span<const Tensor> written);
void check_feed_numerics(const Tensor& feed);

}  // namespace engine::internal
