// Reading ahead on another thread. Each element travels with the position after it, which is what gets saved.
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "engine/data/stage.h"

namespace engine {
namespace internal::pipeline {
namespace {

class PrefetchCursor final : public Cursor {
 public:
  PrefetchCursor(CursorPointer input, int64_t capacity) : input_(std::move(input)), capacity_(capacity) {
    input_->save(position_);
  }

  void save(Position& position) const override { position.insert(position.end(), position_.begin(), position_.end()); }

 private:
  struct Entry {
    Item item;
    Position position;
  };

  bool read(Item& item) override {
    // Not sooner, since a restore would throw the work away.
    if (!thread_.joinable()) thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
    std::unique_lock guard(mutex_);
    changed_.wait(guard, stop_token_of_thread(), [&] { return !ready_.empty() || finished_; });
    if (ready_.empty()) {
      if (error_) std::rethrow_exception(error_);
      if (!finished_) fail(ErrorCode::cancelled, "the iterator was closed");
      return false;
    }
    item = std::move(ready_.front().item);
    position_ = std::move(ready_.front().position);
    ready_.pop_front();
    guard.unlock();
    changed_.notify_all();
    return true;
  }

  void work(const std::stop_token& stop) {
    stop_token_of_thread() = stop;
    std::exception_ptr error;
    try {
      for (Entry entry; input_->next(entry.item); entry = Entry()) {
        input_->save(entry.position);
        std::unique_lock guard(mutex_);
        ready_.push_back(std::move(entry));
        changed_.notify_all();
        changed_.wait(guard, stop, [&] { return std::ssize(ready_) < capacity_; });
      }
    } catch (...) {
      error = std::current_exception();
    }
    const std::lock_guard guard(mutex_);
    error_ = std::move(error);
    finished_ = true;
    changed_.notify_all();
  }

  const CursorPointer input_;
  const int64_t capacity_;
  Position position_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Entry> ready_;
  bool finished_ = false;
  std::exception_ptr error_;  // Thrown once the elements before it have been taken.

  std::jthread thread_;  // Last, so that it ends before what it uses.
};

struct Prefetch final : Stage {
  Prefetch(const StagePointer& from, int64_t size)
      : Stage(from->fingerprint, from->length, from->lineage), input(from), buffer_size(size) {}

  CursorPointer open(uint64_t epoch, Start& start) const override {
    return std::make_unique<PrefetchCursor>(input->open(epoch, start), buffer_size);
  }
  StagePointer with_inputs(const Rewrite& rewrite) const override {
    return std::make_shared<Prefetch>(rewrite(input), buffer_size);
  }

  const StagePointer input;
  const int64_t buffer_size;
};

}  // namespace
}  // namespace internal::pipeline

data::Dataset data::Dataset::prefetch(int64_t buffer_size) const {
  using namespace internal;
  require(buffer_size > 0, "prefetch needs a buffer_size of at least 1, not {}", buffer_size);
  return pipeline::Stage::make<pipeline::Prefetch>(stage_, buffer_size);
}

}  // namespace engine
