// The worker threads behind parallel_for.
#include "engine/device/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <exception>
#include <fstream>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "engine/core/fail.h"
#include "engine/device/denormals.h"

namespace engine::internal {
namespace {

constexpr int kMostThreads = 1024;

// The cores that affinity allows, or fewer under a container's quota.
int usable_cores() {
  cpu_set_t allowed;
  int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  double quota = 0, period = 0;  // Microseconds. Without a quota the first word is "max", and reading fails.
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::min(cores, static_cast<int>(std::ceil(quota / period)));
  }
  return std::max(cores, 1);
}

// Waits for `done` for about as long as the serial stretch between two big kernels. Yielding, rather than only pausing,
// lets the awaited thread run when there are more threads than free cores.
template <class Predicate>
bool spin_until(const Predicate& done) {
  constexpr auto kLongestSpin = std::chrono::microseconds(100);
  constexpr int kChecksPerYield = 256;
  const auto deadline = std::chrono::steady_clock::now() + kLongestSpin;
  do {
    for (int i = 0; i < kChecksPerYield; ++i) {
      if (done()) return true;
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

// Threads claim shards from a counter, so a job never waits for a worker that is asleep or has lost its core.
class ThreadPool::Workers {
 public:
  ~Workers() {
    stopping_ = true;
    notify(work_arrived_);
    for (std::thread& thread : threads_) thread.join();
  }

  // Gives false, having done nothing, if another job is running.
  bool try_run(const Job& job) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    start_threads(job.shards - 1);
    job_ = job;
    unfinished_ = job.shards;
    unclaimed_ = job.shards;
    if (sleepers_ > 0) notify(work_arrived_);
    run_shards();
    wait(work_done_, [&] { return unfinished_ == 0; });
    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    busy_.store(false, std::memory_order_release);
    if (failure) std::rethrow_exception(failure);
    return true;
  }

 private:
  void start_threads(size_t count) {
    try {
      while (threads_.size() < count) threads_.emplace_back([this] { work(); });
    } catch (const std::system_error&) {  // The threads that there are, the caller at least, claim the rest.
    }
  }

  void work() {
    const FlushDenormals mode;
    while (!stopping_) {
      wait(work_arrived_, [&] { return unclaimed_ > 0 || stopping_; });
      run_shards();
    }
  }

  void run_shards() {
    for (int left = unclaimed_; left > 0;) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      const int shard = job_.shards - left;
      try {
        job_.run_shard(shard);
      } catch (...) {
        const std::lock_guard guard(mutex_);
        if (!failure_ || shard < failed_shard_) {
          failure_ = std::current_exception();
          failed_shard_ = shard;
        }
      }
      if (--unfinished_ == 0 && sleepers_ > 0) notify(work_done_);
      left = unclaimed_;
    }
  }

  template <class Predicate>
  void wait(std::condition_variable& event, const Predicate& done) {
    if (done() || spin_until(done)) return;
    std::unique_lock guard(mutex_);
    ++sleepers_;
    event.wait(guard, done);
    --sleepers_;
  }

  void notify(std::condition_variable& event) {
    const std::lock_guard guard(mutex_);
    event.notify_all();
  }

  Job job_{};
  std::atomic<int> unclaimed_ = 0, unfinished_ = 0, sleepers_ = 0;
  std::atomic<bool> busy_ = false, stopping_ = false;
  std::exception_ptr failure_;
  int failed_shard_ = 0;
  std::mutex mutex_;
  std::condition_variable work_arrived_, work_done_;
  std::vector<std::thread> threads_;
};

ThreadPool::ThreadPool(int threads)
    : threads_(threads == 0 ? usable_cores() : threads), workers_(std::make_unique<Workers>()) {
  require(threads >= 0 && threads <= kMostThreads, "the number of threads must be between 0 and {}, not {}",
          kMostThreads, threads);
}

ThreadPool::~ThreadPool() = default;

void ThreadPool::Job::run_shard(int shard) const {
  const auto start_of = [&](int64_t index) { return count / shards * index + std::min(index, count % shards); };
  call(work, start_of(shard), start_of(shard + 1), shard);
}

void ThreadPool::run(const Job& job) {
  if (workers_->try_run(job)) return;
  for (int shard = 0; shard < job.shards; ++shard) job.run_shard(shard);
}

}  // namespace engine::internal
