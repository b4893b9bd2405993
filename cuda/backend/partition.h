// Cutting a placed program into the host's nodes and the GPU's segments.
#pragma once

#include "cuda/backend/placement.h"

namespace engine::internal::gpu {

// The type of the nodes that copy a tensor to the host if it turns out to be on the GPU.
inline constexpr std::string_view kToHost = "_ToHost";

struct PartitionOptions {
  bool is_function = false;  // As in PlacementOptions.
  // For a debugger: each node is a segment of its own, and every value is on the host between steps.
  bool node_by_node = false;
  bool in_place = true;
  bool dumps_plans = false;
};

// Replaces the GPU's nodes by as few kSegment nodes as their order allows, and adds the copies.
void partition(Specialized& program, const Places& places, const PartitionOptions& options);

}  // namespace engine::internal::gpu
