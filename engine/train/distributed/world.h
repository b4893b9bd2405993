// This process's part in a job: a queue of collectives, and the thread that works through it during a step.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>

#include "engine/core/object.h"
#include "engine/train/distributed/channel.h"

namespace engine::internal {

// Work that every rank submits, in the same order. It owns its buffers, since a run may fail without waiting for it.
class Collective : public Object {
 public:
  explicit Collective(Intent intent) : intent_(std::move(intent)) {}

 private:
  friend class World;
  virtual void run(Channel& channel) = 0;

  const Intent intent_;
  bool done_ = false;
};

// Thread-safe. Once a collective has failed, so does every later one.
class World {
 public:
  // Joins on the first call, if a launcher started this process, and leaves when it exits.
  static World& get();

  int rank() const { return rank_; }
  int size() const { return size_; }

  // These need more than one rank.
  void submit(std::shared_ptr<Collective> collective);
  void wait(const Collective& collective);

 private:
  using Clock = std::chrono::steady_clock;
  enum class Phase { joining, working, leaving, aborting };

  World();
  void serve();
  void perform(Collective& collective);
  void pause() const;
  void leave(int exit_status);

  int rank_ = 0, size_ = 1;
  double timeout_seconds_ = 0;
  std::thread thread_;

  // Of that thread alone.
  std::optional<Channel> channel_;
  const Collective* current_ = nullptr;
  Clock::time_point started_;

  std::atomic<Phase> phase_ = Phase::joining;
  std::atomic<int> waiters_ = 0;
  std::mutex mutex_;
  std::condition_variable submitted_, finished_;
  std::deque<std::shared_ptr<Collective>> queue_;  // One that failed stays, with its buffers.
  std::exception_ptr failure_;
};

}  // namespace engine::internal
