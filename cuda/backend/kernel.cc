// The table of GPU kernels.
#include "cuda/backend/kernel.h"
#include "engine/graph/builtins.h"

namespace engine::internal::gpu {

// Never destroyed, since sessions in static objects may outlive it.
const GpuKernelTable& gpu_kernels() {
  static const GpuKernelTable* const table = [] {
    auto* created = new GpuKernelTable;
    kBuiltins.register_gpu_kernels(*created);
    return created;
  }();
  return *table;
}

}  // namespace engine::internal::gpu
