// Running a segment, which to the host's plan is one kernel.
#pragma once

#include <memory>

#include "cuda/backend/segment_plan.h"

namespace engine::internal::gpu {

// The kernel takes tensors on either side. It waits for the GPU only if the host needs a result or must check for a
// fault. Its first call launches each step, and later ones replay them as a graph.
TensorKernel prepare_segment(const SegmentSpec& spec, std::shared_ptr<Device> device, const Stream& stream,
                             Runtime& runtime);

}  // namespace engine::internal::gpu
