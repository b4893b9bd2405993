// Splitting a kernel's work across threads.
#pragma once

#include <cstdint>
#include <memory>

namespace engine::internal {

// Workers start on first need, spin briefly between jobs, then sleep.
class ThreadPool {
 public:
  // The caller counts as one of `threads`; 0 means as many as the process may use.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return threads_; }

  // How many shards parallel_for makes of `count` items that take about `nanoseconds` each. It is at most threads(),
  // and depends on nothing else, so results do not vary from run to run.
  int shards_for(int64_t count, double nanoseconds) const {
    // Waking a spinning worker and waiting for it costs about a microsecond. Above that, splitting also keeps each
    // part of a tensor in the cache of the core that wrote it.
    constexpr double kLeastShardNanoseconds = 3300;
    const double worthwhile = static_cast<double>(count) * nanoseconds / kLeastShardNanoseconds;
    if (worthwhile < 2) return 1;
    const int64_t most = count < threads_ ? count : threads_;
    return static_cast<int>(worthwhile < static_cast<double>(most) ? static_cast<int64_t>(worthwhile) : most);
  }

  // Calls `work(begin, end, shard)` on consecutive ranges that cover [0, count), and waits for them. If some throw, the
  // exception of the lowest shard is rethrown. It does not allocate. When the pool is busy, as in a nested call, the
  // caller runs the same shards by itself.
  template <class Work>
  void parallel_for(int64_t count, double nanoseconds, const Work& work) {
    const int shards = shards_for(count, nanoseconds);
    if (shards == 1) {
      if (count > 0) work(int64_t{0}, count, 0);
      return;
    }
    run({&work, count, shards, [](const void* erased, int64_t begin, int64_t end, int shard) {
           (*static_cast<const Work*>(erased))(begin, end, shard);
         }});
  }

 private:
  struct Job {
    const void* work;
    int64_t count;
    int shards;
    void (*call)(const void* work, int64_t begin, int64_t end, int shard);

    void run_shard(int shard) const;
  };
  class Workers;

  void run(const Job& job);

  int threads_;
  std::unique_ptr<Workers> workers_;
};

}  // namespace engine::internal
