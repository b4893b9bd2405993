// The pass around matrix products and convolutions.
#pragma once

#include "engine/compiler/specialize.h"

namespace engine::internal {

// Has each product take in the zero padding before it, and the bias, scale, sum, ReLU and pooling after it, and marks
// the weights that are worth keeping packed; see fused_product.h. It does nothing unless the device has that kernel.
void fuse_products(Specialized& program, const KernelTable& kernels);

// Its second half, which follows `fuse`: see UpdatingProduct.
void fuse_products_into_updates(Specialized& program, const KernelTable& kernels);

// The Cast from 16 bits that gives a matrix product its weights, which it can do without. Null if there is none.
const Node* cast_of_weights(const Node& node);

}  // namespace engine::internal
