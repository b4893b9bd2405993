// Registers every family of control-flow ops.
#include "engine/ops/control/register.h"

namespace engine::internal {

void register_control_ops(OpRegistry& registry) {
  register_assert_ops(registry);
  register_branch_ops(registry);
  register_routing_ops(registry);
  register_cell_ops(registry);
  register_list_ops(registry);
  register_loop_ops(registry);
  register_optional_ops(registry);
  register_tensor_array_ops(registry);
}

}  // namespace engine::internal
