// Splits and joins runs of streams.
#include "engine/device/seeded_streams.h"

namespace engine::internal {

uint64_t SeededStreams::reserve(uint64_t seed, uint64_t seed2, uint64_t blocks) {
  const std::lock_guard guard(mutex_);
  uint64_t position = 0;
  if (auto found = runs_.upper_bound({seed, seed2}); found != runs_.begin()) {
    auto& [first, run] = *--found;
    if (first.first == seed && seed2 <= run.last) {
      position = run.position;
      if (seed2 < run.last) runs_[{seed, seed2 + 1}] = run;
      run.last = seed2 - 1;  // If the run began here, it is replaced below.
    }
  }
  const auto own = runs_.insert_or_assign({seed, seed2}, Run{seed2, position + blocks}).first;
  join_with_next(own);
  if (own != runs_.begin()) join_with_next(std::prev(own));
  return position;
}

void SeededStreams::join_with_next(Runs::iterator run) {
  const auto next = std::next(run);
  if (next == runs_.end() || next->first != std::pair(run->first.first, run->second.last + 1)) return;
  if (next->second.position != run->second.position) return;
  run->second.last = next->second.last;
  runs_.erase(next);
}

Tensor SeededStreams::save_state() const {
  const std::lock_guard guard(mutex_);
  std::vector<uint64_t> rows;
  for (const auto& [first, run] : runs_) rows.insert(rows.end(), {first.first, first.second, run.last, run.position});
  return {rows, {std::ssize(runs_), 4}};
}

void SeededStreams::restore_state(const Tensor& state) {
  require(state.dtype() == uint64 && state.rank() == 2 && state.shape()[1] == 4,
          "the state of the seeded streams is uint64 [?,4], not {} {}", state.dtype(), state.shape());
  const std::span<const uint64_t> rows = state.values<uint64_t>();
  const std::lock_guard guard(mutex_);
  runs_.clear();
  for (size_t i = 0; i < rows.size(); i += 4) runs_[{rows[i], rows[i + 1]}] = {rows[i + 2], rows[i + 3]};
}

}  // namespace engine::internal
