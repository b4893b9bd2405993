// The pass around matrix products and convolutions.
#pragma once

#include "engine/compiler/specialize.h"

namespace engine::internal {

// Has each product take in the zero padding before it, and the bias, scale, sum, ReLU and pooling after it, and marks
// the weights that are worth keeping packed; see fused_product.h. It does nothing unless the device has that kernel.
void fuse_products(Specialized& program, const KernelTable& kernels);

// Its second half, which follows `fuse`: see UpdatingProduct.
void fuse_products_into_updates(Specialized& program, const KernelTable& kernels);

// The op before a product's weights that it can do without, by reading that op's input: a Cast from 16 bits, or the
// Transpose of a filter. Null if there is none, and for any other node. Its result should not be folded, since that
// would hold the weights twice.
const Node* skipped_weights_op(const Node& node);

}  // namespace engine::internal
