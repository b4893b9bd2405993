// The precompiled kernels, under the names that kernels/gpu launches them by.
#include "cuda/kernel_list.h"

namespace engine::internal::gpu {

void list_kernels(KernelList& /*list*/) {}

}  // namespace engine::internal::gpu
