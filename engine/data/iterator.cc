// Iterator, and its saved position: a version, the pipeline's fingerprint, the epoch, the cursors' numbers, a checksum.
#include <exception>
#include <mutex>

#include "engine/data/stage.h"

namespace engine {
namespace internal::pipeline {

struct IteratorState {
  StagePointer stage;
  std::mutex mutex;
  int64_t epoch = 0;
  // Noted after each element, since a cursor that throws is left anywhere.
  Position position;
  std::exception_ptr error;
  CursorPointer cursor;  // Null after a failed restore.

  void open(int64_t new_epoch, Start start) {
    cursor = stage->open(new_epoch, start);
    epoch = new_epoch;
    note_position();
  }

  void note_position() {
    position.clear();
    cursor->save(position);
  }
};

namespace {

constexpr int64_t kVersion = 1;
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

Iterator Dataset::iterator(int64_t epoch) const {
  Iterator iterator;
  iterator.state_ = std::make_shared<IteratorState>();
  iterator.state_->stage = stage_;
  iterator.state_->open(epoch, Start());
  return iterator;
}

std::optional<int64_t> Dataset::cardinality() const {
  if (stage_->length == Stage::kUnknown || stage_->length == Stage::kEndless) return std::nullopt;
  return stage_->length;
}

std::optional<Tensors> Iterator::next() const {
  const std::lock_guard guard(state_->mutex);
  if (state_->error) std::rethrow_exception(state_->error);
  try {
    if (!state_->cursor) state_->open(state_->epoch, Start(state_->position));
    Item item;
    if (!state_->cursor->next(item)) return std::nullopt;
    state_->note_position();
    return std::move(item.tensors);
  } catch (...) {
    state_->error = std::current_exception();
    throw;
  }
}

Tensor Iterator::save_state() const {
  const std::lock_guard guard(state_->mutex);
  Position saved = {kVersion, static_cast<int64_t>(state_->stage->fingerprint), state_->epoch};
  for (const int64_t number : state_->position) saved.push_back(number);
  saved.push_back(checksum(saved));
  return saved;
}

void Iterator::restore_state(const Tensor& position) {
  require(position.dtype() == int64 && position.rank() == 1 && position.size() > int64_t{kHeader},
          "this is not the position of an iterator, but a tensor of {} {}", position.dtype(), position.shape());
  const std::span<const int64_t> all = position.values<int64_t>(), saved = all.first(all.size() - 1);
  if (all.back() != checksum(saved)) fail(ErrorCode::data_loss, "the iterator's saved position is damaged");
  if (saved[0] != kVersion) fail(ErrorCode::unimplemented, "version {} of saved positions is unknown", saved[0]);
  if (static_cast<uint64_t>(saved[1]) != state_->stage->fingerprint) {
    fail(ErrorCode::failed_precondition,
         "the position was saved from another input pipeline: a step, a batch or buffer size, a seed or the size of "
         "the data differs");
  }
  const std::lock_guard guard(state_->mutex);
  // Prefetching ends first, so that the user's functions never run on two threads at once.
  state_->cursor.reset();
  state_->open(saved[2], Start(saved.subspan(kHeader)));
  state_->error = nullptr;
}

}  // namespace data
}  // namespace engine
