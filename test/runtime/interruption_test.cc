// Timeouts and cancellation.
#include <chrono>
#include <future>
#include <latch>

#include "engine/control_flow.h"
#include "engine/math.h"
#include "engine/variables.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

using namespace std::chrono_literals;
using Values = std::vector<Value>;

Value endless_loop(const std::function<Value(const Value&)>& turn = [](const Value& x) { return x; }) {
  return while_loop([](const Values& v) { return v[0] >= 0; }, [&](const Values& v) { return Values{turn(v[0])}; },
                    {0.0F})[0];
}

ErrorCode code_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.code();
  }
  return ErrorCode::internal;
}

TEST_CASE_METHOD(InGraph, "A timeout ends an endless loop, and the session still works") {
  const Value outer = endless_loop([](const Value& x) { return x + endless_loop(); });
  for (const Value& loop : {endless_loop(), outer}) {
    const RunSpec spec = {.fetches = {loop}, .options = {.timeout = 20ms}};
    CHECK_FAILS(session.run(spec), "its timeout of 0.02 s");
    CHECK(code_of([&] { session.run(spec); }) == ErrorCode::deadline_exceeded);
  }
  CHECK(session.run({.fetches = {constant(2) + 1}, .options = {.timeout = 1h}})[0].item<int>() == 3);
}

TEST_CASE_METHOD(InGraph, "An endless writer can be cancelled, and a run that waits behind it can time out") {
  const Variable count = variable(0.0F);
  std::latch has_begun(1);
  std::once_flag once;
  const Value begin = assign(count, 1.0F);
  const Value loop = endless_loop([&](const Value&) { return begin + assign_add(count, 1.0F); });
  session.run(global_variables_initializer());
  const Session watched = session.with_options(
      {.breakpoints = {{begin, [&](auto&&...) { std::call_once(once, [&] { has_begun.count_down(); }); }}}});
  const std::stop_source stop;
  const RunSpec endless = {.fetches = {loop}, .options = {.stop_token = stop.get_token()}};
  auto writer = std::async(std::launch::async, [&] { return code_of([&] { watched.run(endless); }); });
  has_begun.wait();
  CHECK_FAILS(session.run({.targets = {begin}, .options = {.timeout = 5ms}}), "timeout");
  stop.request_stop();
  CHECK(writer.get() == ErrorCode::cancelled);
  CHECK(session.run(begin).item<float>() == 1);
}

TEST_CASE_METHOD(InGraph, "A cancelled step makes all of its writes or none") {
  const Variable a = variable(0.0F), b = variable(0.0F);
  const Value x = placeholder(float32, {}), doubled = x * 2;
  const Operation step = group({assign(a, doubled), assign(b, doubled + 1)});
  session.run(global_variables_initializer());
  const auto cancel_after = [&](std::string_view op) {
    const std::stop_source stop;
    const auto cancel = [&](const Operation& node, auto&&...) { node.type() == op&& stop.request_stop(); };
    const RunSpec spec = {.feeds = {{x, 1.0F}}, .targets = {step}, .options = {.stop_token = stop.get_token()}};
    return error_of([&] { session.with_options({.breakpoints = {{.callback = cancel}}}).run(spec); });
  };
  CHECK(cancel_after("Mul").starts_with("the run was cancelled"));
  CHECK(session.run(a + b).item<float>() == 0);
  CHECK(cancel_after("AssignVariableOp") == "no error");
  CHECK(session.run(a + b).item<float>() == 5);
}

}  // namespace
}  // namespace engine::test
