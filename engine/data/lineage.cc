// Passing a lineage on, and counting epochs.
#include "engine/data/lineage.h"

#include <algorithm>

#include "engine/ops/random/seeds.h"

namespace engine::internal::pipeline {

EpochCounter::EpochCounter(uint64_t of_source)
    : source(of_source), serial_(seed_setting().serial), next_(next_epoch_of(of_source)) {}

int64_t EpochCounter::next(int64_t serial) {
  const std::lock_guard guard(mutex_);
  const uint64_t epoch = serial > serial_ ? 0 : next_;
  move_past(epoch, serial);
  return static_cast<int64_t>(epoch);
}

void EpochCounter::continue_after(int64_t epoch, int64_t serial) {
  const std::lock_guard guard(mutex_);
  move_past(epoch, serial);
}

void EpochCounter::move_past(uint64_t epoch, int64_t serial) {
  serial_ = std::max(serial_, serial);
  next_ = epoch + 1;
  if (source) set_next_epoch_of(*source, static_cast<int64_t>(next_));
}

Lineage Lineage::of_source(uint64_t hash) { return {.source = hash, .epochs = std::make_shared<EpochCounter>(hash)}; }

Lineage Lineage::with_chance(Chance added, bool has_seed) const {
  Lineage result = *this;
  if (added > chance && has_seed) result.epochs = std::make_shared<EpochCounter>();
  if (added > chance && !has_seed && source && !epochs->source) result.epochs = std::make_shared<EpochCounter>(*source);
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
