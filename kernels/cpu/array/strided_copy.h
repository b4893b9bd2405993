// Copying between strided views of buffers: the engine of every kernel that moves elements by a fixed pattern.
#pragma once

#include "engine/device/kernel.h"
#include "kernels/common/copies.h"

namespace engine::internal {

Kernel copy_kernel(const KernelSetup& setup, const CopyList& copies);

}  // namespace engine::internal
