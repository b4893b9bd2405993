// Generated kernels, through NVRTC.
#pragma once

#include <span>

#include "cuda/driver.h"

namespace engine::internal::gpu {

// See Driver::compile. `architecture` is such as 90 for sm_90. Thread-safe.
const KernelHandle& compile_kernel(const char* source, std::span<const SourceFile> headers, int architecture);

}  // namespace engine::internal::gpu
