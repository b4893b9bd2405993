// The linear-algebra ops.
#pragma once

#include "engine/graph/registry.h"

namespace engine::internal {

// Calls each of the others.
void register_linalg_ops(OpRegistry& registry);

void register_einsum_ops(OpRegistry& registry);
void register_matmul_ops(OpRegistry& registry);
void register_least_squares_ops(OpRegistry& registry);
void register_orthogonal_ops(OpRegistry& registry);
void register_solve_ops(OpRegistry& registry);

}  // namespace engine::internal
