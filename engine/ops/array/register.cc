// Registers the array ops.
#include "engine/ops/array/families.h"

namespace engine::internal {

void register_array_ops(OpRegistry& registry) {
  register_block_ops(registry);
  register_composite_array_ops(registry);
  register_diagonal_ops(registry);
  register_gather_ops(registry);
  register_generator_ops(registry);
  register_join_ops(registry);
  register_pad_ops(registry);
  register_partition_ops(registry);
  register_rearrange_ops(registry);
  register_reshape_ops(registry);
  register_scatter_nd_ops(registry);
  register_search_ops(registry);
  register_shape_ops(registry);
  register_slice_ops(registry);
}

}  // namespace engine::internal
