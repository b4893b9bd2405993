// The list of the families of neural-network ops.
#include "engine/ops/nn/register.h"

namespace engine::internal {

void register_nn_ops(OpRegistry& registry) {
  register_attention_ops(registry);
  register_batch_norm_ops(registry);
  register_bias_ops(registry);
  register_convolution_ops(registry);
  register_loss_ops(registry);
  register_normalization_ops(registry);
  register_pooling_ops(registry);
  register_resize_ops(registry);
  register_rotary_ops(registry);
  register_row_norm_ops(registry);
}

}  // namespace engine::internal
