// A forked child has the parent's objects, but none of their threads.
#include <sys/wait.h>
#include <unistd.h>

#include <optional>

#include "engine/engine.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

// A child that hangs is ended by the alarm.
bool holds_in_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    bool holds = false;
    const bool succeeds = error_of([&] { holds = check(); }) == "no error";
    _exit(succeeds && holds ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

TEST_CASE_METHOD(InGraph, "A forked child can free a session that has been used, with or without running it") {
  const Value x = placeholder(float32, {1'000'000}), total = reduce_sum(exp(x));
  std::optional<Session> used(std::in_place, SessionOptions{.threads = 3});
  const auto is_right = [&] { return used->run(total, {{x, Tensor(float32, {1'000'000})}}).item<float>() == 1e6F; };
  REQUIRE(is_right());
  CHECK(holds_in_child([&] {
    used.reset();
    return true;
  }));
#ifndef __SANITIZE_THREAD__  // It lets no child of several threads start more.
  CHECK(holds_in_child([&] {
    const bool runs = is_right();
    used.reset();
    return runs;
  }));
#endif
  CHECK(is_right());
}

}  // namespace
}  // namespace engine::test
