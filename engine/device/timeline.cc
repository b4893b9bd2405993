// Snapshots for readers, taken only of the variables that are written while they run.
#include "engine/device/timeline.h"

#include <chrono>
#include <utility>

#include "engine/device/interruption.h"

namespace engine::internal {
namespace {

thread_local Timeline::Reader* innermost_reader = nullptr;

}  // namespace

std::shared_ptr<Timeline> Timeline::of(Runtime& runtime) {
  return std::static_pointer_cast<Timeline>(runtime.state("timeline", [] { return std::make_shared<Timeline>(); }));
}

void Timeline::lock() {
  turn_.lock();
  begin_turn();
}

bool Timeline::try_lock() {
  if (!turn_.try_lock()) return false;
  begin_turn();
  return true;
}

void Timeline::begin_turn() {
  if (depth_++ == 0) writer_.store(std::this_thread::get_id(), std::memory_order_relaxed);
}

void Timeline::unlock() {
  const std::lock_guard turn(turn_, std::adopt_lock);
  if (--depth_ > 0) return;
  writer_.store({}, std::memory_order_relaxed);
  if (has_written_) {
    const std::lock_guard guard(mutex_);
    if (!writes_in_place_) {
      for (auto& [variable, value] : replaced_) value = Tensor();
    }
    has_written_ = writes_in_place_ = false;
    // They are let in here, and not when they wake, or the next turn might overtake them for ever.
    for (Reader* reader : readers_) reader->waits_ = false;
    if (!readers_.empty()) turn_ended_.notify_all();
  }
  keeps_old_values_ = false;
}

void Timeline::before_write(const VariableState& variable, const Tensor& value) {
  const bool in_turn = is_my_turn();
  if (in_turn && writes_in_place_) return;
  const std::lock_guard guard(mutex_);
  if (in_turn && !has_written_) {
    has_written_ = true;
    writes_in_place_ = readers_.empty() && !keeps_old_values_;
    if (writes_in_place_) return;
  }
  if (in_turn && !replaced_[&variable].has_value()) replaced_[&variable] = value;
  const Reader* const own = reader_of_thread();
  for (Reader* reader : readers_) {
    if (reader == own) {  // A thread sees what it writes itself, as a layer's call does its statistics.
      reader->old_values_.erase(&variable);
    } else if (!reader->waits_) {
      reader->old_values_.try_emplace(&variable, value);
      reader->has_old_values_ = true;
    }
  }
}

void Timeline::forget(const VariableState& variable) {
  const std::lock_guard guard(mutex_);
  replaced_.erase(&variable);
  for (Reader* reader : readers_) reader->old_values_.erase(&variable);
}

Timeline::Reader* Timeline::reader_of_thread() const {
  Reader* reader = innermost_reader;
  while (reader != nullptr && reader->timeline_ != this) reader = reader->outer_;
  return reader;
}

Tensor Timeline::value_for_reader(const VariableState& variable) {
  const Reader* reader = reader_of_thread();
  // An application's kernel may start a run that writes, and that one must start from the latest values.
  if (reader == nullptr || !reader->has_old_values_ || is_my_turn()) return {};
  const std::lock_guard guard(mutex_);
  const auto old = reader->old_values_.find(&variable);
  return old != reader->old_values_.end() ? old->second : Tensor();
}

Timeline::Reader::Reader(Timeline& timeline) {
  if (timeline.is_my_turn() || timeline.reader_of_thread() != nullptr) return;
  std::unique_lock guard(timeline.mutex_);
  if (timeline.has_written_) {
    for (const auto& [variable, value] : timeline.replaced_) {
      if (value.has_value()) old_values_.emplace(variable, value);
    }
  }
  has_old_values_ = !old_values_.empty();
  timeline.readers_.push_back(this);
  try {
    for (waits_ = timeline.writes_in_place_; waits_;) {
      if (const Interruption* interruption = Interruption::of_thread()) interruption->check();
      timeline.turn_ended_.wait_for(guard, std::chrono::milliseconds(1));
    }
  } catch (...) {
    std::erase(timeline.readers_, this);
    throw;
  }
  timeline_ = &timeline;
  outer_ = std::exchange(innermost_reader, this);
}

Timeline::Reader::~Reader() {
  if (timeline_ == nullptr) return;
  innermost_reader = outer_;
  const std::lock_guard guard(timeline_->mutex_);
  std::erase(timeline_->readers_, this);
}

}  // namespace engine::internal
