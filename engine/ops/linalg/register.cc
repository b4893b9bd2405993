// The list of the families of linear-algebra ops.
#include "engine/ops/linalg/register.h"

namespace engine::internal {

void register_linalg_ops(OpRegistry& registry) {
  register_einsum_ops(registry);
  register_matmul_ops(registry);
  register_least_squares_ops(registry);
  register_orthogonal_ops(registry);
  register_solve_ops(registry);
}

}  // namespace engine::internal
