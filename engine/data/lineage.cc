// Passing a lineage on, and counting epochs.
#include "engine/data/lineage.h"

#include <algorithm>

namespace engine::internal::pipeline {

int64_t EpochCounter::next(int64_t serial) {
  const std::lock_guard guard(mutex_);
  if (serial > serial_) next_ = 0;
  serial_ = std::max(serial_, serial);
  return static_cast<int64_t>(next_++);
}

void EpochCounter::continue_after(int64_t epoch, int64_t serial) {
  const std::lock_guard guard(mutex_);
  serial_ = std::max(serial_, serial);
  next_ = static_cast<uint64_t>(epoch) + 1;
}

Lineage Lineage::with_chance(Chance added, bool has_seed) const {
  Lineage result = *this;
  if (has_seed && added > chance) result.epochs = std::make_shared<EpochCounter>();
  result.chance = std::max(chance, added);
  return result;
}

Lineage Lineage::joined(const Lineage& other) const {
  Lineage result = other.chance > chance ? other : *this;
  result.repeats = repeats && other.repeats;
  result.reshuffles = reshuffles || other.reshuffles;
  result.filters_at_random = filters_at_random || other.filters_at_random;
  result.cuts = cuts ? cuts : other.cuts;
  return result;
}

}  // namespace engine::internal::pipeline
