// The GPU's kernel table.
#include "engine/gpu/kernel.h"

namespace engine::internal::gpu {

void register_gpu_kernels(GpuKernelTable& /*table*/) {}

}  // namespace engine::internal::gpu
