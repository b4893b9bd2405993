// The ops on quantized numbers.
#pragma once

#include "engine/graph/registry.h"

namespace engine::internal {

void register_block_matrix_ops(OpRegistry& registry);
void register_integer_ops(OpRegistry& registry);

inline void register_quantized_ops(OpRegistry& registry) {
  register_block_matrix_ops(registry);
  register_integer_ops(registry);
}

}  // namespace engine::internal
