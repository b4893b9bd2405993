// The entry point of the GPU's kernels.
#pragma once

#include "engine/graph/builtins.h"

namespace engine::internal::gpu {

void register_gpu_kernels(GpuKernelTable& table);

}  // namespace engine::internal::gpu
