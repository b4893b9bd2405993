// Splitting a kernel's work across threads.
#pragma once

#include <atomic>
#include <cstdint>

namespace engine::internal {

// The ranges of one parallel_for.
struct Job {
  const void* work;
  int64_t count;
  int shards;
  void (*call)(const void* work, int64_t begin, int64_t end, int shard);

  void run_shard(int shard) const;
};

// A session's share of the process's workers, which start on first need, spin briefly between jobs, then sleep.
class ThreadPool {
 public:
  // The caller counts as one of `threads`; 0 means as many as the process may use.
  explicit ThreadPool(int threads);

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
  // exception of the lowest shard is rethrown. It does not allocate. The caller runs the shards that no worker is
  // free to take.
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

  // Calls `work(chunk, shard)` for each chunk in [0, count), on whichever thread is free, so that uneven chunks or a
  // slow core keep nobody waiting. `shard` is below shards_for(count, nanoseconds), and may choose scratch memory but
  // nothing that changes a result.
  template <class Work>
  void parallel_chunks(int64_t count, double nanoseconds, const Work& work) {
    std::atomic<int64_t> next = 0;
    parallel_for(count, nanoseconds, [&](int64_t, int64_t, int shard) {
      for (int64_t chunk = 0; (chunk = next.fetch_add(1, std::memory_order_relaxed)) < count;) work(chunk, shard);
    });
  }

 private:
  static void run(const Job& job);

  int threads_;
};

}  // namespace engine::internal
