// The rules around quantized products.
#pragma once

#include "engine/compiler/specialize.h"

namespace engine::internal {

// Marks constant weights for prepacking, and has an integer product scale its sums while they are in the cache.
void fuse_quantized_products(Specialized& program, const KernelTable& kernels);

}  // namespace engine::internal
