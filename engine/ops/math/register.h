// The families of arithmetic ops.
#pragma once

#include "engine/graph/registry.h"

namespace engine::internal {

void register_math_ops(OpRegistry& registry);

void register_activation_ops(OpRegistry& registry);
void register_binary_ops(OpRegistry& registry);
void register_bin_ops(OpRegistry& registry);
void register_clip_ops(OpRegistry& registry);
void register_logic_ops(OpRegistry& registry);
void register_ordering_ops(OpRegistry& registry);
void register_reduction_ops(OpRegistry& registry);
void register_cumulative_ops(OpRegistry& registry);
void register_segment_ops(OpRegistry& registry);
void register_unary_ops(OpRegistry& registry);

}  // namespace engine::internal
