// Long use leaves memory, threads and descriptors where they were.
#include <filesystem>

#include "engine/engine.h"
#include "test/runtime/heap.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

namespace fs = std::filesystem;

int64_t entries_in(const char* folder) { return std::distance(fs::directory_iterator(folder), {}); }

// The first rounds fill the caches. One byte lost in each of the rest would be more than `spare_bytes`.
void check_no_growth(int rounds, int64_t spare_bytes, const std::function<void(int)>& round) {
  for (int i = 0; i < rounds / 10; ++i) round(i);
  const int64_t bytes = heap_bytes(), threads = entries_in("/proc/self/task"), files = entries_in("/proc/self/fd");
  for (int i = rounds / 10; i < rounds / 10 + rounds; ++i) round(i);
  CHECK(heap_bytes() - bytes <= spare_bytes);
  // A thread that has been joined may be listed a moment longer.
  CHECK(entries_in("/proc/self/task") <= threads + 1);
  CHECK(entries_in("/proc/self/fd") == files);
}

TEST_CASE_METHOD(InGraph, "A million steps with logging take no more memory, threads or descriptors") {
  const Value x = placeholder(float32, {-1});
  const Value cost = reduce_mean(square(variable(0.0F) - x));
  const Value logged = summary::scalar("cost", cost);
  const Operation descend = train::GradientDescent(0.01).minimize(cost);
  session.run(global_variables_initializer());
  const Callable step = session.compile({.feeds = {x}, .fetches = {logged}, .targets = {descend}});
  const summary::Writer log(summary::new_run_folder(fs::temp_directory_path()), {.max_queue = 1000});
  const std::vector<float> xs = {1, 2, 3};
  check_no_growth(1'000'000, 500'000, [&](int i) { log.write(step(xs)[0], i); });
  log.close();
  CHECK(fs::file_size(*fs::directory_iterator(log.folder())) > 40'000'000);
  fs::remove_all(log.folder());
}

TEST_CASE("Ten thousand graphs and sessions leave no memory, threads or descriptors behind") {
  check_no_growth(10'000, 9'000, [](int) {
    const Scope scope = Graph().as_default();
    // Large enough to start a worker.
    const Value total = reduce_sum(exp(variable(1.0F) * random_uniform({100'000})));
    const Session session({.threads = 2});
    session.run(global_variables_initializer());
    session.run(total);
  });
}

}  // namespace
}  // namespace engine::test
