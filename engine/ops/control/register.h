// The families of control-flow ops.
#pragma once

#include "engine/graph/registry.h"

namespace engine::internal {

void register_assert_ops(OpRegistry& registry);
void register_branch_ops(OpRegistry& registry);
void register_routing_ops(OpRegistry& registry);
void register_cell_ops(OpRegistry& registry);
void register_list_ops(OpRegistry& registry);
void register_loop_ops(OpRegistry& registry);
void register_optional_ops(OpRegistry& registry);
void register_tensor_array_ops(OpRegistry& registry);

// The gradient rule of TensorFlow 1's ops, which gradients() replaces before it asks for any rule.
Values gradient_after_structuring(const GradientContext& context);

void register_control_ops(OpRegistry& registry);

}  // namespace engine::internal
