// The state of random streams.
#include "engine/device/random_state.h"

#include <random>

namespace engine::internal {

RandomState::RandomState() {
  std::random_device entropy;
  std::uniform_int_distribution<uint64_t> any_bits;
  seed_ = any_bits(entropy);
  seed2_ = any_bits(entropy);
}

Tensor RandomState::save_state() const { return std::vector<uint64_t>{seed_, seed2_, position_}; }

void RandomState::restore_state(const Tensor& state) {
  require(state.dtype() == uint64 && state.shape() == Shape{3}, "the state of a random op is uint64 [3], not {} {}",
          state.dtype(), state.shape());
  const std::span<const uint64_t> numbers = state.values<uint64_t>();
  seed_ = numbers[0];
  seed2_ = numbers[1];
  position_ = numbers[2];
}

}  // namespace engine::internal
