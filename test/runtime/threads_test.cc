// The thread pool, and sessions used from several threads.
#include <algorithm>
#include <atomic>
#include <thread>

#include "engine/array.h"
#include "engine/device/thread_pool.h"
#include "engine/math.h"
#include "engine/variables.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

using internal::ThreadPool;

constexpr double kCostly = 1e6;  // Nanoseconds an item, so that every loop is split.

void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
}

TEST_CASE("parallel_for visits every item once, from any number of callers and when nested") {
  ThreadPool pool(5);
  std::atomic<int> wrong = 0;
  on_threads(3, [&](int) {
    for (int count = 0; count < 200; ++count) {
      std::vector<int> visits(count);
      pool.parallel_for(count, kCostly, [&](int64_t begin, int64_t end, int) {
        pool.parallel_for(end - begin, kCostly, [&](int64_t first, int64_t last, int) {
          for (int64_t i = first; i < last; ++i) ++visits[begin + i];
        });
      });
      wrong += std::count(visits.begin(), visits.end(), 1) != count;
    }
  });
  CHECK(wrong == 0);
}

TEST_CASE("parallel_for rethrows the failure of the lowest shard, and goes on working") {
  ThreadPool pool(4);
  const auto failing = [](int64_t, int64_t, int shard) {
    if (shard > 0) throw Error(ErrorCode::internal, "shard " + std::to_string(shard));
  };
  for (int round = 0; round < 20; ++round) CHECK_FAILS(pool.parallel_for(4, kCostly, failing), "shard 1");
}

TEST_CASE("One thread, or cheap work, stays on the caller") {
  const auto on_caller = [caller = std::this_thread::get_id()](int64_t begin, int64_t end, int) {
    CHECK(std::this_thread::get_id() == caller);
    CHECK(end - begin == 100);
  };
  ThreadPool(1).parallel_for(100, kCostly, on_caller);
  ThreadPool(8).parallel_for(100, 1, on_caller);
}

TEST_CASE_METHOD(InGraph, "Concurrent runs of one Callable do not mix") {
  const Value x = placeholder(int32, {-1});
  const Callable total = session.compile({.feeds = {x}, .fetches = {reduce_sum(x * x)}});
  std::atomic<int> wrong = 0;
  on_threads(4, [&](int thread) {
    for (int i = 0; i < 500; ++i)
      wrong += total(std::vector<int>(i % 3, thread))[0].item<int>() != i % 3 * thread * thread;
  });
  CHECK(wrong == 0);
}

TEST_CASE_METHOD(InGraph, "Concurrent updates are never lost, and readers see each variable whole") {
  const Variable counts = variable(zeros({1000}, int32));
  const Operation increment = assign(counts, counts + 1);
  const Value spread = reduce_max(counts) - reduce_min(counts);
  session.run(global_variables_initializer());
  std::atomic<int> torn = 0;
  on_threads(4, [&](int thread) {
    for (int i = 0; i < 500; ++i) {
      if (thread % 2 == 0) session.run(increment);
      torn += session.run(spread).item<int>();
    }
  });
  CHECK(torn == 0);
  CHECK(session.run(reduce_min(counts)).item<int>() == 1000);
}

TEST_CASE_METHOD(InGraph, "Threads may add to a graph while their sessions run it") {
  const Value x = placeholder(int32, {});
  std::atomic<int> wrong = 0;
  on_threads(4, [&](int thread) {
    const Session own(graph);
    for (int i = 0; i < 100; ++i) wrong += own.run(x * i + thread, {{x, 2}}).item<int>() != 2 * i + thread;
  });
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace engine::test
