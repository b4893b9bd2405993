// The ops on variables.
#pragma once

#include "engine/graph/registry.h"

namespace engine::internal {

void register_resource_variable_ops(OpRegistry& registry);
void register_reference_variable_ops(OpRegistry& registry);
void register_row_ops(OpRegistry& registry);
void register_update_ops(OpRegistry& registry);
void register_variable_slice_ops(OpRegistry& registry);

inline void register_state_ops(OpRegistry& registry) {
  register_resource_variable_ops(registry);
  register_reference_variable_ops(registry);
  register_row_ops(registry);
  register_update_ops(registry);
  register_variable_slice_ops(registry);
}

}  // namespace engine::internal
