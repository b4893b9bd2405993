// The positions of the random streams that eager ops choose by their seeds.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>

#include "engine/device/saved_state.h"

namespace engine::internal {

// A loop that passes its step as the seed starts a stream each time, so consecutive streams that have come equally far
// are kept as one run.
class SeededStreams : public SavedState {
 public:
  static constexpr std::string_view kKind = "seeded random streams";

  // Sets `blocks` blocks of a stream aside, and gives the number of the first.
  uint64_t reserve(uint64_t seed, uint64_t seed2, uint64_t blocks);

  // A uint64 matrix with a row for each run: seed, first seed2, last seed2, position.
  Tensor save_state() const override;
  void restore_state(const Tensor& state) override;

 private:
  struct Run {
    uint64_t last, position;
  };
  using Runs = std::map<std::pair<uint64_t, uint64_t>, Run>;

  void join_with_next(Runs::iterator run);

  mutable std::mutex mutex_;
  Runs runs_;
};

}  // namespace engine::internal
