// A subgraph that can be called: it compiles a plan for each set of feed shapes, and keeps them up to a size.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <random>
#include <span>
#include <unordered_set>
#include <vector>

#include "engine/runtime/compilation.h"
#include "engine/runtime/executor.h"

namespace engine::internal {

// Thread-safe.
class PlanCache {
 public:
  enum class Caller {
    user,    // Feeds must fit their declared shapes, and results share nothing.
    engine,  // A branch, a loop body, or one node on the dynamic path.
  };

  // A feed for which `constants` holds a tensor always has that value.
  PlanCache(Source source, Environment& environment, Caller caller, std::span<const Tensor> constants = {});
  ~PlanCache();

  const Source& source() const { return source_; }
  bool writes_variables() const { return writes_variables_; }
  bool reads_state() const { return reads_state_; }
  // Whether a loop or an application's kernel runs after the first write, or holds that write.
  bool may_stall_after_writing() const { return may_stall_after_writing_; }

  // See Executor::run.
  void run(std::span<const Tensor> feeds, std::span<Tensor> results);
  // The same for the engine's calls in a session that uses a GPU, where any of the tensors may be.
  void run_beside_gpu(std::span<const Tensor> feeds, std::span<Tensor> results);

 private:
  struct Entry {
    size_t hash = 0;
    size_t bytes = 0;
    std::shared_ptr<const Plan> plan;
    std::vector<std::unique_ptr<Executor>> idle_executors;
  };
  struct OpenEntry : Entry {
    std::shared_ptr<const Optimized> optimized;
  };
  struct OpenRun;
  struct NestedBytes;

  bool fits(const Plan& plan, std::span<const Tensor> feeds, bool exactly = true) const;
  size_t hash_of(std::span<const Tensor> feeds) const;
  std::unique_ptr<Executor> take_executor(Entry& entry);
  std::unique_ptr<Executor> find_executor(std::span<const Tensor> feeds, size_t hash);
  OpenRun find_open_executor(std::span<const Tensor> feeds, size_t hash);
  bool run_open_plan(std::span<const Tensor> feeds, std::span<Tensor> results, size_t hash);
  std::unique_ptr<Executor> compile(std::span<const Tensor> feeds, size_t hash);
  std::vector<TensorInfo> describe_feeds(std::span<const Tensor> feeds) const;
  void remember(Entry entry);
  void park(std::unique_ptr<Executor> executor);

  const Source source_;
  Environment& environment_;
  const Caller caller_;
  std::vector<Tensor> constants_;
  std::vector<char> compiled_by_value_;
  bool writes_variables_ = false, reads_state_ = false, may_stall_after_writing_ = false;
  Compilation compilation_;

  // A steady caller takes this and puts it back, with no lock.
  std::atomic<Executor*> last_executor_ = nullptr;
  std::mutex mutex_;
  std::vector<Entry> entries_;
  std::vector<OpenEntry> open_entries_;  // See Compilation::open_plan.
  size_t last_hash_ = 0;                 // Of the latest feeds that had no plan of their own.
  std::unordered_set<size_t> unkept_;    // The hashes of plans that were compiled once and dropped.
  std::shared_ptr<NestedBytes> nested_bytes_;
  std::minstd_rand victims_;
};

}  // namespace engine::internal
