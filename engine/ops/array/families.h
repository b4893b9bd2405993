// The families of array ops, one per file of this folder.
#pragma once

#include "engine/graph/registry.h"

namespace engine::internal {

void register_array_ops(OpRegistry& registry);

void register_block_ops(OpRegistry& registry);
void register_composite_array_ops(OpRegistry& registry);
void register_diagonal_ops(OpRegistry& registry);
void register_gather_ops(OpRegistry& registry);
void register_generator_ops(OpRegistry& registry);
void register_join_ops(OpRegistry& registry);
void register_pad_ops(OpRegistry& registry);
void register_partition_ops(OpRegistry& registry);
void register_rearrange_ops(OpRegistry& registry);
void register_reshape_ops(OpRegistry& registry);
void register_scatter_nd_ops(OpRegistry& registry);
void register_search_ops(OpRegistry& registry);
void register_shape_ops(OpRegistry& registry);
void register_slice_ops(OpRegistry& registry);

}  // namespace engine::internal
