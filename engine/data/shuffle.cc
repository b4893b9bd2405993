// Shuffling through a buffer. Which slot each step empties is a function of the step's number, so the buffer can be
// rebuilt from two counts and the input's position before the oldest element in it; no data needs to be saved.
#include <algorithm>
#include <deque>

#include "engine/data/stage.h"

namespace engine {
namespace internal::pipeline {
namespace {

class ShuffleCursor final : public Cursor {
 public:
  ShuffleCursor(const Stage& input, int64_t capacity, uint64_t key, uint64_t epoch, Start& start)
      : capacity_(capacity), key_(key), read_(start.take()), given_(start.take(read_)) {
    const int64_t first = start.take(read_);
    require_fit(first % capacity_ == 0 && read_ - given_ <= capacity_);
    first_mark_ = first / capacity_;
    input_ = input.open(epoch, start);
    add_mark();
    if (given_ > 0) refill(first);
  }

  void save(Position& position) const override {
    position.insert(position.end(), {read_, given_, first_mark_ * capacity_});
    position.insert(position.end(), marks_.front().position.begin(), marks_.front().position.end());
  }

 private:
  struct Slot {
    int64_t index = -1;  // In the input.
    Item item;
  };

  // The input's position before each run of `capacity_` elements, kept while one of them is in the buffer.
  struct Mark {
    Position position;
    int64_t buffered = 0;
  };

  size_t pick(int64_t step) const { return random_number(key_, step) % slots_.size(); }
  Mark& mark_of(int64_t index) { return marks_[index / capacity_ - first_mark_]; }
  void add_mark() { input_->save(marks_.emplace_back().position); }

  void remove(size_t slot) {
    std::swap(slots_[slot], slots_.back());
    slots_.pop_back();
  }

  // Moves past element `index` of the input, keeping it in `slot` if there is one.
  bool advance(int64_t index, Slot* slot) {
    if (!(slot != nullptr ? input_->next(slot->item) : input_->discard())) return false;
    if (slot != nullptr) {
      slot->index = index;
      ++mark_of(index).buffered;
    }
    if ((index + 1) % capacity_ == 0) add_mark();
    return true;
  }

  void fill(size_t slot) {
    input_ended_ = input_ended_ || !advance(read_, &slots_[slot]);
    if (input_ended_) {
      remove(slot);
    } else {
      ++read_;
    }
  }

  bool read(Item& item) override {
    while (given_ == 0 && !input_ended_ && std::ssize(slots_) < capacity_) {
      slots_.emplace_back();
      fill(slots_.size() - 1);
    }
    if (given_ > 0 && !slots_.empty()) fill(pick(given_ - 1));
    if (slots_.empty()) return false;

    Slot& slot = slots_[pick(given_++)];
    std::swap(item, slot.item);
    --mark_of(slot.index).buffered;
    for (; marks_.size() > 1 && marks_.front().buffered == 0; ++first_mark_) marks_.pop_front();
    return true;
  }

  // Repeats the steps on the indices alone, and then reads the elements that remain, from `first` on.
  void refill(int64_t first) {
    slots_.resize(std::min(capacity_, read_));
    for (int64_t i = first; i < read_; ++i) slots_[i < capacity_ ? i : pick(i - capacity_)].index = i;
    for (int64_t step = std::max<int64_t>(read_ - capacity_, 0); step < given_ - 1; ++step) remove(pick(step));
    input_ended_ = std::ssize(slots_) < capacity_;

    std::vector<Slot*> wanted;
    const size_t emptied = pick(given_ - 1);
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (i != emptied) wanted.push_back(&slots_[i]);
    }
    std::ranges::sort(wanted, std::greater(), &Slot::index);
    for (int64_t i = first; i < read_; ++i) {
      const bool is_wanted = !wanted.empty() && wanted.back()->index == i;
      require_fit(advance(i, is_wanted ? wanted.back() : nullptr));
      if (is_wanted) wanted.pop_back();
    }
    require_fit(wanted.empty() && !(input_ended_ && input_->discard()));
  }

  const int64_t capacity_;
  const uint64_t key_;
  int64_t read_, given_;
  CursorPointer input_;
  bool input_ended_ = false;
  std::vector<Slot> slots_;  // The one that was picked last is empty until the next step.
  std::deque<Mark> marks_;
  int64_t first_mark_ = 0;
};

Lineage shuffled(const Lineage& input, const data::ShuffleOptions& options) {
  if (!options.reshuffle_each_iteration) return input;
  Lineage lineage = input.with_chance(Lineage::Chance::order, options.seed.has_value());
  lineage.reshuffles = !input.repeats;
  lineage.shuffle_seed = options.seed.value_or(0);
  return lineage;
}

struct Shuffle final : Stage {
  Shuffle(const StagePointer& from, int64_t size, const data::ShuffleOptions& chosen)
      : Stage(hash_of("shuffle", {from->fingerprint, uint64_t(size), uint64_t(chosen.seed.value_or(0)),
                                  chosen.reshuffle_each_iteration}),
              from->length, shuffled(from->lineage, chosen)),
        input(from),
        buffer_size(size),
        options(chosen) {}

  CursorPointer open(uint64_t epoch, Start& start) const override {
    const bool varies = options.reshuffle_each_iteration;
    const uint64_t seed = options.seed.value_or(varies ? start.context.seed : 0);
    const uint64_t key = hash_of("shuffle", {seed, varies ? epoch : 0});
    return std::make_unique<ShuffleCursor>(*input, buffer_size, key, epoch, start);
  }
  StagePointer with_inputs(const Rewrite& rewrite) const override {
    return std::make_shared<Shuffle>(rewrite(input), buffer_size, options);
  }

  const StagePointer input;
  const int64_t buffer_size;
  const data::ShuffleOptions options;
};

}  // namespace
}  // namespace internal::pipeline

data::Dataset data::Dataset::shuffle(int64_t buffer_size, const ShuffleOptions& options) const {
  using namespace internal;
  require(buffer_size > 0, "shuffle needs a buffer_size of at least 1, not {}", buffer_size);
  return pipeline::Stage::make<pipeline::Shuffle>(stage_, buffer_size, options);
}

}  // namespace engine
