// The geometry of a convolution or of pooling, as the kernels take it.
#pragma once

#include "cuda/kernels/parameters.h"
#include "engine/ops/nn/window.h"

namespace engine::internal::gpu {

// Whether the kernels can count within one image in 32 bits. The batch may be of any size.
bool fits_kernels(const Window& window);
Windows windows_of(const Window& window);

}  // namespace engine::internal::gpu
