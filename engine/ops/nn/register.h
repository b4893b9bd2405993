// The neural-network ops.
#pragma once

#include "engine/graph/registry.h"

namespace engine::internal {

// Calls each of the others.
void register_nn_ops(OpRegistry& registry);

void register_attention_ops(OpRegistry& registry);
void register_batch_norm_ops(OpRegistry& registry);
void register_bias_ops(OpRegistry& registry);
void register_convolution_ops(OpRegistry& registry);
void register_loss_ops(OpRegistry& registry);
void register_normalization_ops(OpRegistry& registry);
void register_pooling_ops(OpRegistry& registry);
void register_resize_ops(OpRegistry& registry);
void register_rotary_ops(OpRegistry& registry);
void register_row_norm_ops(OpRegistry& registry);

}  // namespace engine::internal
