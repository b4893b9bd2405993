// Where a run of a random op starts in its Philox stream.
#pragma once

#include <cstdint>
#include <functional>

#include "engine/device/kernel.h"
#include "kernels/common/random_streams.h"

namespace engine::internal {

using StreamSource = std::function<PhiloxStream(const KernelCall&)>;

// Each call of a stateful op's source moves its stream on by `blocks`. A stateless op's source reads its inputs.
StreamSource stream_source(const KernelSetup& setup, uint64_t blocks);

}  // namespace engine::internal
