// Joining element-wise nodes, so that their intermediate values never leave the cache.
#pragma once

#include "engine/compiler/specialize.h"

namespace engine::internal {

// Replaces connected element-wise nodes, with the sums and variable updates that consume them, by Fused nodes. It does
// nothing for a device without a kernel for those. With `may_join`, nodes that it refuses stay as they are.
void fuse(Specialized& program, const KernelTable& kernels, const std::function<bool(const Node&)>& may_join = {});

}  // namespace engine::internal
