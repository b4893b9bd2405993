// Matrix products as part of a node's work.
#pragma once

#include "cuda/launch/work.h"

namespace engine::internal::gpu {

// The type is that of `c`, which must not be empty. The depth may be 0.
void add_product(Work& work, Product product, const Address& a, const Address& b, const Address& c);

}  // namespace engine::internal::gpu
