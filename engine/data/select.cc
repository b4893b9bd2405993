// Keeping some of the elements: by their numbers (take, skip, shard) or by a predicate (filter).
#include <algorithm>

#include "engine/data/stage.h"

namespace engine {
namespace internal::pipeline {
namespace {

// The elements `first`, `first + step` and so on, at most `count` of them.
struct Stride {
  int64_t first = 0, step = 1, count = Stage::kEndless;
  // If set, each round of `step` elements is dealt out from a random shard on.
  std::optional<uint64_t> dealing_key = {};

  // A shard takes whole rounds of `step` elements. So all shards have the same positions, and every rank of a job can
  // resume from the one that rank 0 saved.
  bool takes_rounds() const { return first < step; }
  int64_t place_in(int64_t round) const {
    return dealing_key ? static_cast<int64_t>((first + random_number(*dealing_key, round) % step) % step) : first;
  }

  int64_t length_from(int64_t length) const {
    if (length == Stage::kUnknown) return length;
    if (length == Stage::kEndless) return count;
    if (dealing_key) return length / step + (place_in(length / step) < length % step ? 1 : 0);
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
    return discard(given_ == 0 || stride_.takes_rounds() ? stride_.place_in(given_) : 0);
  }

  bool move_on() {
    if (stride_.takes_rounds()) discard(stride_.step - 1 - stride_.place_in(given_));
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
uint64_t fingerprint_of(const Stage& input, const Stride& stride) {
  // Dealt shards differ in it, so that their maps draw different numbers. DealtShard's is the one that is saved.
  const bool is_shared = stride.takes_rounds() && !stride.dealing_key;
  return hash_of("stride", {input.fingerprint, uint64_t(is_shared ? 0 : stride.first), uint64_t(stride.step)});
}

// So that `skip(n).take(m)` is not two cuts of one dataset.
Lineage uncut(Lineage lineage) {
  if (lineage.cuts) lineage.cuts = std::make_shared<Cuts>();
  return lineage;
}

void note_cut(const Lineage& lineage, bool is_take) {
  Cuts* const cuts = lineage.cuts.get();
  if (cuts == nullptr) return;
  require(!(is_take ? cuts->skip : cuts->take),
          "take and skip of one dataset would share elements, since it repeats or filters what a map_graph or a random "
          "map gives, so held-out data would be trained on; use split, or take and skip, before those steps");
  (is_take ? cuts->take : cuts->skip) = true;
}

struct Strided final : Stage {
  Strided(const StagePointer& from, const Stride& chosen)
      : Stage(fingerprint_of(*from, chosen), chosen.length_from(from->length), uncut(from->lineage)),
        input(from),
        stride(chosen) {}

  CursorPointer open(uint64_t epoch, Start& start) const override {
    return std::make_unique<StrideCursor>(*input, stride, epoch, start);
  }

  const StagePointer input;
  const Stride stride;
};

// A shard of a stream that is shuffled and repeated, or filtered at random. The shards fit together only if all of them
// see one order, so that follows neither `set_random_seed`, which may differ from rank to rank, nor the count of other
// passes over the data.
struct StreamShard final : Stage {
  StreamShard(const StagePointer& from, const Stride& chosen)
      : Stage(fingerprint_of(*from, chosen), chosen.length_from(from->length), counted_apart(from->lineage)),
        input(from),
        stride(chosen) {}

  static Lineage counted_apart(Lineage lineage) {
    lineage.source.reset();
    lineage.epochs = std::make_shared<EpochCounter>();
    return lineage;
  }

  CursorPointer open(uint64_t epoch, Start& start) const override {
    const int64_t seed = std::exchange(start.context.seed, 0);
    CursorPointer cursor = std::make_unique<StrideCursor>(*input, stride, epoch, start);
    start.context.seed = seed;
    return cursor;
  }

  const StagePointer input;
  const Stride stride;
};

// A shard of data that is shuffled anew in each epoch. It is `dealt` before the shuffle.
struct DealtShard final : Stage {
  DealtShard(const StagePointer& from, const Stride& chosen, const StagePointer& part)
      : Stage(fingerprint_of(*from, chosen), part->length, from->lineage), input(from), dealt(part), stride(chosen) {}

  CursorPointer open(uint64_t epoch, Start& start) const override {
    if (start.context.version == 1) return std::make_unique<StrideCursor>(*input, stride, epoch, start);
    return dealt->open(epoch, start);
  }
  StagePointer with_inputs(const Rewrite& rewrite) const override { return rewrite(dealt); }

  const StagePointer input, dealt;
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

Lineage filtered(Lineage lineage) {
  if (lineage.chance != Lineage::Chance::values) return lineage;
  lineage.filters_at_random = true;
  if (!lineage.cuts) lineage.cuts = std::make_shared<Cuts>();
  return lineage;
}

struct Filter final : Stage {
  Filter(const StagePointer& from, Predicate test)
      : Stage(hash_of("filter", {from->fingerprint}), kUnknown, filtered(from->lineage)),
        input(from),
        predicate(std::move(test)) {}

  CursorPointer open(uint64_t epoch, Start& start) const override {
    return std::make_unique<FilterCursor>(input->open(epoch, start), predicate);
  }
  StagePointer with_inputs(const Rewrite& rewrite) const override {
    return std::make_shared<Filter>(rewrite(input), predicate);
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
  note_cut(stage_->lineage, /*is_take=*/true);
  return Stage::make<Strided>(stage_, Stride{.count = count});
}

Dataset Dataset::skip(int64_t count) const {
  require(count >= 0, "skip needs a count of 0 or more, not {}", count);
  // A take alone is a fresh sample in each epoch. With a skip it is a split, and the two may be in different programs.
  require(count == 0 || !stage_->lineage.reshuffles,
          "skip after a shuffle would leave out other elements in each epoch, so held-out data would be trained on; "
          "use split, or put take and skip before the shuffle, or shuffle with .reshuffle_each_iteration = false");
  if (count > 0) note_cut(stage_->lineage, /*is_take=*/false);
  return Stage::make<Strided>(stage_, Stride{.first = count});
}

Dataset Dataset::shard(int64_t num_shards, int64_t index) const {
  require(index >= 0 && index < num_shards, "there is no shard {} among {}; they count from 0", index, num_shards);
  const Stride stride = {.first = index, .step = num_shards};
  const Lineage& lineage = stage_->lineage;
  if (lineage.chance != Lineage::Chance::order && !lineage.filters_at_random)
    return Stage::make<Strided>(stage_, stride);
  if (!lineage.reshuffles) return Stage::make<StreamShard>(stage_, stride);

  Stride dealing = stride;
  dealing.dealing_key = hash_of("shard", {uint64_t(lineage.shuffle_seed)});
  const auto deal = [&](const StagePointer& input) { return std::make_shared<Strided>(input, dealing); };
  return Stage::make<DealtShard>(stage_, stride, select_before_shuffling(stage_, "shard", deal));
}

Dataset Dataset::filter(std::function<bool(const Tensors&)> predicate) const {
  require(predicate != nullptr, "filter needs a predicate");
  return Stage::make<Filter>(stage_, std::move(predicate));
}

}  // namespace data
}  // namespace engine
