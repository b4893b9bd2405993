// Iterator, and its saved position: the version, a fingerprint, the epoch, the seed, the cursors' numbers, a checksum.
#include <exception>
#include <mutex>

#include "engine/core/fork.h"
#include "engine/data/stage.h"
#include "engine/ops/random/seeds.h"

namespace engine {
namespace internal::pipeline {

struct IteratorState {
  StagePointer stage;
  std::mutex mutex;
  int64_t epoch = 0;
  Context context;
  // Noted after each element, since a cursor that throws is left anywhere.
  Position position;
  std::exception_ptr error;
  CursorPointer cursor;  // Null after a failed restore.
  ProcessMark process;

  ~IteratorState() { leave_inherited_cursor(); }

  // In a forked child, the cursor's files are still the parent's and its threads are gone. The position is enough.
  void leave_inherited_cursor() {
    if (std::exchange(process, {}).has_forked()) abandon(std::move(cursor));
  }

  void open(int64_t new_epoch, Start start) {
    cursor = stage->open(new_epoch, start);
    epoch = new_epoch;
    context = start.context;
    note_position();
  }

  void note_position() {
    position.clear();
    cursor->save(position);
  }

  data::OptionalTensors next() {
    const std::lock_guard guard(mutex);
    if (error) std::rethrow_exception(error);
    try {
      leave_inherited_cursor();
      if (!cursor) open(epoch, Start(context, position));
      Item item;
      if (!cursor->next(item)) return std::nullopt;
      item.unshare();
      note_position();
      return std::move(item.tensors);
    } catch (...) {
      error = std::current_exception();
      throw;
    }
  }
};

namespace {

// The numbers that every version begins with.
constexpr size_t kHeader = 3;

int64_t checksum(std::span<const int64_t> numbers) {
  uint64_t hash = 0;
  for (const int64_t number : numbers) hash = random_number(hash, number);
  return static_cast<int64_t>(hash);
}

}  // namespace
}  // namespace internal::pipeline

namespace data {

using namespace internal;
using namespace internal::pipeline;

Iterator Dataset::iterator() const {
  const Lineage& lineage = stage_->lineage;
  // A pass in which nothing is random must not change the orders of the pipelines that share its source.
  return iterator(lineage.chance == Lineage::Chance::none ? 0 : lineage.epochs->next(seed_setting().serial));
}

Iterator Dataset::iterator(int64_t epoch) const {
  Iterator iterator;
  iterator.state_ = std::make_shared<IteratorState>();
  iterator.state_->stage = stage_;
  iterator.state_->open(epoch, Start(Context{.seed = seed_setting().seed}));
  return iterator;
}

std::optional<int64_t> Dataset::cardinality() const {
  if (stage_->length == Stage::kUnknown || stage_->length == Stage::kEndless) return std::nullopt;
  return stage_->length;
}

const Taken OptionalTensors::value() && {
  if (!has_value())
    fail(ErrorCode::out_of_range, "the iterator is at its end; test what next() gives, or use repeat()");
  return std::move(**this);
}

OptionalTensors Iterator::next() const { return state_->next(); }

void Iterator::Loop::operator++() { element_ = state_->next(); }

Tensor Iterator::save_state() const {
  const std::lock_guard guard(state_->mutex);
  Position saved = {state_->context.version, static_cast<int64_t>(state_->stage->fingerprint), state_->epoch};
  if (state_->context.version > 1) saved.push_back(state_->context.seed);
  for (const int64_t number : state_->position) saved.push_back(number);
  saved.push_back(checksum(saved));
  return saved;
}

void Iterator::restore_state(const Tensor& position) {
  require(position.dtype() == int64 && position.rank() == 1 && position.size() > int64_t{kHeader},
          "this is not the position of an iterator, but a tensor of {} {}", position.dtype(), position.shape());
  const std::span<const int64_t> all = position.values<int64_t>(), saved = all.first(all.size() - 1);
  if (all.back() != checksum(saved)) fail(ErrorCode::data_loss, "the iterator's saved position is damaged");
  if (saved[0] < 1 || saved[0] > Context::kVersion) {
    fail(ErrorCode::unimplemented, "version {} of saved positions is unknown", saved[0]);
  }
  if (static_cast<uint64_t>(saved[1]) != state_->stage->fingerprint) {
    fail(ErrorCode::failed_precondition,
         "the position was saved from another input pipeline: a step, a batch or buffer size, a seed or the size of "
         "the data differs");
  }
  const bool has_seed = saved[0] > 1;
  require_fit(saved.size() > kHeader || !has_seed);
  const Context context = {.version = saved[0], .seed = has_seed ? saved[kHeader] : 0};
  const int64_t serial = seed_setting().serial;
  const std::lock_guard guard(state_->mutex);
  state_->leave_inherited_cursor();
  // Prefetching ends first, so that the user's functions never run on two threads at once.
  state_->cursor.reset();
  state_->open(saved[2], Start(context, saved.subspan(kHeader + (has_seed ? 1 : 0))));
  state_->error = nullptr;
  // So that the next `iterator()` gives the epoch that it would in an unbroken run.
  const Lineage& lineage = state_->stage->lineage;
  if (lineage.chance != Lineage::Chance::none) lineage.epochs->continue_after(saved[2], serial);
}

}  // namespace data
}  // namespace engine
