// What a step of a pipeline inherits from those before it: how its epochs differ, and who counts them.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

namespace engine::internal::pipeline {

// Numbers the passes that are given no epoch. `serial` is that of the latest `set_random_seed`; a new one restarts it.
class EpochCounter {
 public:
  EpochCounter() = default;
  // Goes on from the passes that other counters of this source have numbered so far.
  explicit EpochCounter(uint64_t of_source);

  int64_t next(int64_t serial);
  void continue_after(int64_t epoch, int64_t serial);

  const std::optional<uint64_t> source;

 private:
  void move_past(uint64_t epoch, int64_t serial);

  std::mutex mutex_;
  int64_t serial_ = 0;
  uint64_t next_ = 0;
};

// Whether a dataset has been given a `take`, and a `skip`. Each is right alone, but together they are a split.
struct Cuts {
  std::atomic<bool> take = false, skip = false;
};

struct Lineage {
  // What is random, from least to most.
  enum class Chance { none, values, order };

  // Of a source whose data has this hash. Built again on the same data, it goes on with the next epoch. Other data
  // counts apart, so that features and labels that are shuffled alike stay in step.
  static Lineage of_source(uint64_t hash);
  // After a step that adds `added`. One with a seed counts its own epochs, so that building it again repeats them.
  Lineage with_chance(Chance added, bool has_seed) const;
  // Of these elements together with `other`'s.
  Lineage joined(const Lineage& other) const;

  // Unset after a shard whose epochs no other dataset may move.
  std::optional<uint64_t> source = {};
  Chance chance = Chance::none;
  // An element may come many times, so its place in the stream says nothing of which it is.
  bool repeats = false;
  // Each element comes once, at another place in each epoch.
  bool reshuffles = false;
  // A filter sees random values, so it may keep other elements in each epoch.
  bool filters_at_random = false;
  // Set where the parts of a split by place would overlap. Shared with the steps before, back to the last cut.
  std::shared_ptr<Cuts> cuts = {};
  // The seed that the last such shuffle was given.
  int64_t shuffle_seed = 0;
  // Shared with the steps before, so that steps that are added anew in each epoch still move on.
  std::shared_ptr<EpochCounter> epochs = {};
};

}  // namespace engine::internal::pipeline
