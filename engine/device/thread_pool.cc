// The worker threads behind parallel_for.
#include "engine/device/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "engine/core/fail.h"
#include "engine/core/fork.h"
#include "engine/device/denormals.h"
#include "engine/device/usable_cores.h"

namespace engine::internal {
namespace {

constexpr int kMostThreads = 1024;
constexpr size_t kCacheLine = 64;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Waits for `done` for about as long as the serial stretch between two big kernels. Yielding now and then lets the
// awaited thread run when there are more threads than free cores.
template <class Predicate>
bool spin_until(const Predicate& done) {
  constexpr auto kLongestSpin = std::chrono::microseconds(300);
  constexpr int kChecksPerYield = 128;
  std::optional<std::chrono::steady_clock::time_point> deadline;
  while (true) {
    for (int i = 0; i < kChecksPerYield; ++i) {
      if (done()) return true;
      relax();
    }
    const auto now = std::chrono::steady_clock::now();
    if (!deadline) deadline = now + kLongestSpin;
    if (now > *deadline) return false;
    std::this_thread::yield();
  }
}

// Where one thread waits. Whoever makes its condition true calls wake() afterwards, which is cheap unless it sleeps.
class alignas(kCacheLine) Waiter {
 public:
  template <class Predicate>
  void wait(const Predicate& done) {
    if (spin_until(done)) return;
    std::unique_lock guard(mutex_);
    sleeps_ = true;
    event_.wait(guard, done);
    sleeps_ = false;
  }

  void wake() {
    if (!sleeps_) return;
    // With the lock passed, the thread is either before its last look at the condition or fully asleep.
    mutex_.lock();
    mutex_.unlock();
    event_.notify_one();
  }

 private:
  std::atomic<bool> sleeps_ = false;
  std::mutex mutex_;
  std::condition_variable event_;
};

}  // namespace

// Thread i takes shard i of every job, so it finds that shard's data in its own caches, and no cache line is written by
// all the threads. A shard that is still unclaimed goes to a thread that has finished, so a job never waits for a
// worker that is asleep or has lost its core.
class Workers {
 public:
  explicit Workers(int threads) : most_threads_(threads) {}

  ~Workers() {
    abandon_threads_of_parent();
    stopping_ = true;
    for (Seat& seat : seats_) seat.waiter.wake();
    for (std::thread& thread : threads_) thread.join();
  }

  // Gives false, having done nothing, if another job is running.
  bool try_run(const Job& job) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    const bool has_workers = start_threads(job.shards - 1);
    if (has_workers) share(job);
    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    busy_.store(false, std::memory_order_release);
    if (failure) std::rethrow_exception(failure);
    return has_workers;
  }

 private:
  // A job's ticket is its serial number times this, plus its number of shards.
  static constexpr uint64_t kTicketStep = 2 * kMostThreads;

  struct Seat {
    // The ticket of the last job that claimed this shard, and one more once the shard is done.
    alignas(kCacheLine) std::atomic<uint64_t> progress = 0;
    Waiter waiter;
  };

  static int shards_of(uint64_t ticket) { return static_cast<int>(ticket % kTicketStep); }

  // A forked child has none of the threads, and their locks are as the fork found them. Both are left untouched.
  void abandon_threads_of_parent() {
    if (!process_.has_forked()) return;
    process_ = {};
    ticket_ = 0;  // New threads must not take the last job for one that is under way.
    abandon(std::move(threads_));
    abandon(std::move(seats_));
  }

  bool start_threads(size_t count) {
    abandon_threads_of_parent();
    try {
      if (seats_.empty()) seats_ = std::vector<Seat>(most_threads_);
      while (threads_.size() < count) threads_.emplace_back(&Workers::work, this, threads_.size() + 1);
    } catch (const std::exception&) {  // The threads that there are claim the rest.
      return !threads_.empty();
    }
    return true;
  }

  void share(const Job& job) {
    const uint64_t ticket = ++jobs_ * kTicketStep + job.shards;
    job_ = job;
    ticket_ = ticket;
    wake_next(0, job.shards);
    run_shard(0);
    for (int shard = 1; shard < job.shards; ++shard) try_shard(shard, ticket);
    int waited_for = 1;
    seats_[0].waiter.wait([&] {
      while (waited_for < job.shards && seats_[waited_for].progress > ticket) ++waited_for;
      return waited_for == job.shards;
    });
  }

  // Waking is a system call, so the threads pass it on along a binary tree.
  void wake_next(int seat, int shards) {
    for (int next = 2 * seat + 1; next < std::min(2 * seat + 3, shards); ++next) seats_[next].waiter.wake();
  }

  void work(int seat) {
    const FlushDenormals mode;
    for (uint64_t served = 0, ticket = 0;; served = ticket) {
      seats_[seat].waiter.wait([&] {
        ticket = ticket_;
        return (ticket != served && seat < shards_of(ticket)) || stopping_;
      });
      if (stopping_) return;
      wake_next(seat, shards_of(ticket));
      try_shard(seat, ticket);
      for (int shard = seat + 1; shard < shards_of(ticket) && try_shard(shard, ticket);) ++shard;
    }
  }

  // A job does not end before each of its shards is claimed, so an old ticket claims nothing.
  bool try_shard(int shard, uint64_t ticket) {
    std::atomic<uint64_t>& progress = seats_[shard].progress;
    if (uint64_t seen = progress; seen >= ticket || !progress.compare_exchange_strong(seen, ticket)) return false;
    run_shard(shard);
    progress = ticket + 1;
    seats_[0].waiter.wake();
    return true;
  }

  void run_shard(int shard) {
    try {
      job_.run_shard(shard);
    } catch (...) {
      const std::lock_guard guard(failure_mutex_);
      if (!failure_ || shard < failed_shard_) {
        failure_ = std::current_exception();
        failed_shard_ = shard;
      }
    }
  }

  // What the workers watch, in one cache line.
  alignas(kCacheLine) std::atomic<uint64_t> ticket_ = 0;
  Job job_{};
  std::atomic<bool> stopping_ = false;

  alignas(kCacheLine) std::vector<Seat> seats_;
  const int most_threads_;

  alignas(kCacheLine) std::atomic<bool> busy_ = false;
  uint64_t jobs_ = 0;
  std::vector<std::thread> threads_;
  ProcessMark process_;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  int failed_shard_ = 0;
};

ThreadPool::ThreadPool(int threads) : threads_(threads == 0 ? std::min(usable_cores(), kMostThreads) : threads) {
  require(threads >= 0 && threads <= kMostThreads, "the number of threads must be between 0 and {}, not {}",
          kMostThreads, threads);
}

void Job::run_shard(int shard) const {
  const auto start_of = [&](int64_t index) { return count / shards * index + std::min(index, count % shards); };
  call(work, start_of(shard), start_of(shard + 1), shard);
}

void ThreadPool::run(const Job& job) {
  static auto* const workers = new Workers(kMostThreads);
  if (workers->try_run(job)) return;
  for (int shard = 0; shard < job.shards; ++shard) job.run_shard(shard);
}

}  // namespace engine::internal
