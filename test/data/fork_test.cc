// Iterators that a forked child inherits.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <optional>
#include <semaphore>

#include "engine/engine.h"
#include "test/data/support.h"

namespace engine::test {
namespace {

// A child that hangs is ended by the alarm.
bool holds_in_child(const std::function<bool()>& check) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    bool holds = false;
    const bool succeeds = error_of([&] { holds = check(); }) == "no error";
    fcloseall();  // What `exit` does to files.
    _exit(succeeds && holds ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

void check_forks(const Dataset& dataset) {
  const Numbers all = numbers_of(dataset), rest(all.begin() + 1, all.end());
  std::optional<Iterator> iterator = dataset.iterator(0);
  REQUIRE(iterator->next());
  CHECK(holds_in_child([] { return true; }));
  CHECK(holds_in_child([&] {
    iterator.reset();
    return true;
  }));
  CHECK(holds_in_child([&] { return numbers_of(*iterator) == rest; }));
  CHECK(holds_in_child([&] {
    iterator->restore_state(iterator->save_state());
    return numbers_of(*iterator) == rest;
  }));
  CHECK((numbers_of(*iterator) == rest));
}

TEST_CASE("Parent and child each get all the rows of a file, whether the child reads, frees or ignores its iterator") {
  std::string table = "a\n";
  for (int row = 0; row < 4000; ++row) table += std::to_string(row) + std::string(100, ' ') + '\n';
  check_forks(data::from_csv(scratch_file("forked.csv", table), {{{"a"}}}, {.delimiter = ','}));
  const std::string array = scratch_file("forked.npy");
  write_npy(Tensor(up_to(40'000)), array);
  check_forks(data::from_npy(array));
}

TEST_CASE("A forked child is refused its parent's pipe") {
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  REQUIRE(write(ends[1], "a\n1\n2\n", 6) == 6);
  close(ends[1]);
  const Iterator rows = data::from_csv("/dev/fd/" + std::to_string(ends[0]), {{{"a"}}}).iterator();
  CHECK(holds_in_child([&] { return error_of([&] { rows.next(); }).find("a pipe cannot") != std::string::npos; }));
  CHECK(numbers_of(rows) == Numbers{1, 2});
  close(ends[0]);
}

#ifndef __SANITIZE_THREAD__  // It lets no child of several threads start more.
TEST_CASE("A forked child can read or free an iterator that was prefetching") {
  check_forks(counting(100).shuffle(10).prefetch().repeat(2).prefetch());
}

TEST_CASE("A forked child can run a map_graph that a prefetching thread was in") {
  std::binary_semaphore entered(0), forked(0);
  const auto doubled = [&, parent = getpid()](const std::vector<Value>& in) -> std::vector<Value> {
    entered.release();
    if (getpid() == parent) forked.acquire();
    return {in[0] * 2};
  };
  const Iterator iterator = counting(1).concatenate(counting(3).map_graph(doubled)).prefetch().iterator();
  REQUIRE(iterator.next());
  entered.acquire();
  CHECK(holds_in_child([&] { return numbers_of(iterator) == Numbers{0, 2, 4}; }));
  forked.release();
  CHECK(numbers_of(iterator) == Numbers{0, 2, 4});
}
#endif

}  // namespace
}  // namespace engine::test
