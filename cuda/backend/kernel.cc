// The table of GPU kernels.
#include "cuda/backend/kernel.h"

namespace engine::internal::gpu {

void GpuKernelTable::add(GpuKernelDef def) {
  const std::string_view op = def.op;
  if (!defs_.try_emplace(op, std::move(def)).second) {
    fail(ErrorCode::already_exists, "the op {} already has a GPU kernel", op);
  }
}

const GpuKernelDef* GpuKernelTable::find(std::string_view op) const {
  const auto found = defs_.find(op);
  return found == defs_.end() ? nullptr : &found->second;
}

// Never destroyed, since sessions in static objects may outlive it.
const GpuKernelTable& gpu_kernels() {
  static const GpuKernelTable* const table = [] {
    auto* created = new GpuKernelTable;
    register_gpu_kernels(*created);
    return created;
  }();
  return *table;
}

}  // namespace engine::internal::gpu
