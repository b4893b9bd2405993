// Keeping some of the elements: by their numbers (take, skip, shard) or by a predicate (filter).
#include <algorithm>

#include "engine/data/stage.h"

namespace engine {
namespace internal::pipeline {
namespace {

// The elements `first`, `first + step` and so on, at most `count` of them.
struct Stride {
  int64_t first = 0, step = 1, count = Stage::kEndless;

  // A shard takes whole rounds of `step` elements. So all shards have the same positions, and every rank of a job can
  // resume from the one that rank 0 saved.
  bool takes_rounds() const { return first < step; }

  int64_t length_from(int64_t length) const {
    if (length == Stage::kUnknown) return length;
    if (length == Stage::kEndless) return count;
    return length <= first ? 0 : std::min(count, (length - first - 1) / step + 1);
  }
};

class StrideCursor final : public Cursor {
 public:
  StrideCursor(const Stage& input, const Stride& stride, uint64_t epoch, Start& start)
      : stride_(stride), given_(start.take()), input_(input.open(epoch, start)) {}

  void save(Position& position) const override {
    position.push_back(given_);
    input_->save(position);
  }

 private:
  bool read(Item& item) override { return approach() && input_->next(item) && move_on(); }
  bool pass() override { return approach() && input_->discard() && move_on(); }

  // Passes the elements before the next one that is kept.
  bool approach() {
    if (given_ >= stride_.count) return false;
    return discard(given_ == 0 || stride_.takes_rounds() ? stride_.first : 0);
  }

  bool move_on() {
    if (stride_.takes_rounds()) discard(stride_.step - 1 - stride_.first);
    return ++given_ > 0;
  }

  bool discard(int64_t count) {
    for (; count > 0; --count) {
      if (!input_->discard()) return false;
    }
    return true;
  }

  const Stride stride_;
  int64_t given_;
  const CursorPointer input_;
};

// The count is no part of the fingerprint, so that a finished run can be resumed for more steps.
struct Strided final : Stage {
  Strided(const StagePointer& from, const Stride& chosen)
      : Stage(hash_of("stride",
                      {from->fingerprint, uint64_t(chosen.takes_rounds() ? 0 : chosen.first), uint64_t(chosen.step)}),
              chosen.length_from(from->length)),
        input(from),
        stride(chosen) {}

  CursorPointer open(uint64_t epoch, Start& start) const override {
    return std::make_unique<StrideCursor>(*input, stride, epoch, start);
  }

  const StagePointer input;
  const Stride stride;
};

using Predicate = std::function<bool(const Tensors&)>;

struct FilterCursor final : Cursor {
  FilterCursor(CursorPointer from, const Predicate& test) : input(std::move(from)), predicate(test) {}

  bool read(Item& item) override {
    while (input->next(item)) {
      try {
        if (predicate(item.tensors)) return true;
      } catch (const Error&) {
        rethrow_from(item.origins);
      }
    }
    return false;
  }
  void save(Position& position) const override { input->save(position); }

  const CursorPointer input;
  const Predicate& predicate;
};

struct Filter final : Stage {
  Filter(const StagePointer& from, Predicate test)
      : Stage(hash_of("filter", {from->fingerprint}), kUnknown), input(from), predicate(std::move(test)) {}

  CursorPointer open(uint64_t epoch, Start& start) const override {
    return std::make_unique<FilterCursor>(input->open(epoch, start), predicate);
  }

  const StagePointer input;
  const Predicate predicate;
};

}  // namespace
}  // namespace internal::pipeline

namespace data {

using internal::require;
using namespace internal::pipeline;

Dataset Dataset::take(int64_t count) const {
  require(count >= 0, "take needs a count of 0 or more, not {}", count);
  return Stage::make<Strided>(stage_, Stride{.count = count});
}

Dataset Dataset::skip(int64_t count) const {
  require(count >= 0, "skip needs a count of 0 or more, not {}", count);
  return Stage::make<Strided>(stage_, Stride{.first = count});
}

Dataset Dataset::shard(int64_t num_shards, int64_t index) const {
  require(index >= 0 && index < num_shards, "there is no shard {} among {}; they count from 0", index, num_shards);
  return Stage::make<Strided>(stage_, Stride{.first = index, .step = num_shards});
}

Dataset Dataset::filter(std::function<bool(const Tensors&)> predicate) const {
  require(predicate != nullptr, "filter needs a predicate");
  return Stage::make<Filter>(stage_, std::move(predicate));
}

}  // namespace data
}  // namespace engine
