// The state of random streams.
#include "engine/device/random_state.h"

#include <map>
#include <mutex>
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

std::shared_ptr<RandomState> eager_random_state(int64_t seed, int64_t seed2, uint64_t generation) {
  static std::mutex mutex;
  static std::map<std::pair<int64_t, int64_t>, std::shared_ptr<RandomState>> states;
  static uint64_t current_generation = 0;
  const std::lock_guard guard(mutex);
  if (generation > current_generation) {
    current_generation = generation;
    states.clear();
  }
  std::shared_ptr<RandomState>& state = states[{seed, seed2}];
  if (!state) state = std::make_shared<RandomState>();
  return state;
}

}  // namespace engine::internal
