// The geometry of a convolution or of pooling, as the kernels take it.
#pragma once

#include "cuda/kernels/parameters.h"
#include "engine/ops/nn/window.h"

namespace engine::internal::gpu {

Windows windows_of(const Window& window);

}  // namespace engine::internal::gpu
