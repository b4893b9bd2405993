// How far a run of a random op moves its Philox stream, which is the same on every device.
#pragma once

#include <cstdint>
#include <functional>

#include "engine/device/kernel.h"
#include "kernels/scalar/philox.h"

namespace engine::internal {

constexpr uint64_t blocks_for_shuffle(uint64_t rows) { return (rows + 2) / 4; }
constexpr uint64_t blocks_for_classes(uint64_t rows, uint64_t samples) {
  return rows * ((samples + 3) / 4 * 4) * kWordsPerNumber<double> * kBlocksPerNumber;
}

// For an op with the attributes `seed` and `seed2`. Each call gives the start of the next `blocks` blocks.
std::function<PhiloxStream()> stateful_stream(const KernelSetup& setup, uint64_t blocks);

}  // namespace engine::internal
