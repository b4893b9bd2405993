// Registers every family of arithmetic ops.
#include "engine/ops/math/register.h"

namespace engine::internal {

void register_math_ops(OpRegistry& registry) {
  register_activation_ops(registry);
  register_binary_ops(registry);
  register_bin_ops(registry);
  register_clip_ops(registry);
  register_cumulative_ops(registry);
  register_logic_ops(registry);
  register_ordering_ops(registry);
  register_reduction_ops(registry);
  register_segment_ops(registry);
  register_unary_ops(registry);
}

}  // namespace engine::internal
