// What a stateful random op keeps from run to run.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "engine/device/saved_state.h"

namespace engine::internal {

class RandomState : public SavedState {
 public:
  static constexpr std::string_view kKind = "a random stream";

  // Draws the seeds from the operating system.
  RandomState();
  RandomState(uint64_t seed, uint64_t seed2) : seed_(seed), seed2_(seed2) {}

  // The seeds of a node whose own are both 0.
  uint64_t seed() const { return seed_; }
  uint64_t seed2() const { return seed2_; }
  // Sets `blocks` blocks of the stream aside for one run, and gives the number of the first.
  uint64_t reserve(uint64_t blocks) { return position_.fetch_add(blocks, std::memory_order_relaxed); }

  // The uint64 vector [seed, seed2, position].
  Tensor save_state() const override;
  void restore_state(const Tensor& state) override;

 private:
  std::atomic<uint64_t> seed_;
  std::atomic<uint64_t> seed2_;
  std::atomic<uint64_t> position_ = 0;
};

}  // namespace engine::internal
