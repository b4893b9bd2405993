// The state that a session keeps, and the order of reads and writes.
#include "engine/variables.h"

#include "engine/array.h"
#include "engine/control_flow.h"
#include "engine/math.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

TEST_CASE_METHOD(InGraph, "Reading a variable before it is initialized fails, naming it") {
  const Variable weight = variable(1.0F, "weight");
  CHECK_FAILS(session.run(weight + 1), "the variable 'weight' is not initialized");
  session.run(weight.initializer());
  CHECK(session.run(weight + 1).item<float>() == 2);
}

TEST_CASE_METHOD(InGraph, "Each session has its own values") {
  const Variable count = variable(0);
  const Session other;
  for (const Session& each : {session, other}) each.run(global_variables_initializer());
  CHECK(session.run(assign_add(count, 5)).item<int>() == 5);
  CHECK(session.run(assign_sub(count, 2)).item<int>() == 3);
  CHECK(other.run(count).item<int>() == 0);
}

TEST_CASE_METHOD(InGraph, "A read that nothing orders after a write sees the old value") {
  const Variable a = variable(1), b = variable(2);
  session.run(global_variables_initializer());
  const Value write = assign(a, 10);
  Value ordered;
  {
    const Scope after = control_dependencies({write});
    ordered = a + 0;
  }
  const Results results = session.run({.fetches = {write, a.read(), ordered}});
  CHECK(results[1].item<int>() == 1);
  CHECK(results[2].item<int>() == 10);

  session.run(group({assign(a, b), assign(b, a)}));
  CHECK(session.run(a).item<int>() == 2);
  CHECK(session.run(b).item<int>() == 10);
}

Value after(const Value& write, const std::function<Value()>& build) {
  const Scope scope = control_dependencies({write});
  return build();
}

TEST_CASE_METHOD(InGraph, "A read that is ordered only after a write to another variable sees the old value") {
  const Variable a = variable(1), b = variable({2}), c = variable(3);
  const Value yes = placeholder(boolean, {});
  // The write to b is the oldest, and its result is read.
  const Value write_b = assign(b, {20}), write_a = assign(a, 10);
  const std::vector<Value> reads = {
      after(write_a, [&] { return b + 0; }),
      after(write_a, [&] { return gather(b, {0}); }),
      gather(b, write_a * 0),
      cond(
          write_a > 0, [&] { return b + 0; }, [&] { return b + 1; }),
      cond(
          yes, [&] { return b + assign(c, 0); }, [&] { return b + 1; }),
  };
  for (const Value& read : reads) {
    session.run(global_variables_initializer());
    const Results results = session.run({.feeds = {{yes, true}}, .fetches = {read, write_b}});
    CHECK(results[0].item<int>() == 2);
    CHECK(results[1].item<int>() == 20);
  }
}

TEST_CASE_METHOD(InGraph, "Two reads that each wait for the write to the other's variable both see old values") {
  const Variable a = variable(1), b = variable(2);
  const Value write_a = assign(a, 10), write_b = assign(b, 20);
  const Value old_b = after(write_a, [&] { return b + 0; }), old_a = after(write_b, [&] { return a + 0; });
  session.run(global_variables_initializer());
  CHECK(session.run(old_a * 100 + old_b).item<int>() == 102);
}

TEST_CASE_METHOD(InGraph, "A read sees the write that it waits for, however long the way from it") {
  const Variable a = variable(1), b = variable(2);
  const Value write_b = assign(b, 20);
  const Value write_a = after(write_b, [&] { return assign(a, 10); });
  const Value in_branch = cond(write_a > 0, [&] { return assign_add(b, 1); }, [&] { return constant(0); });
  session.run(global_variables_initializer());
  CHECK(session.run(after(write_a, [&] { return b + 0; })).item<int>() == 20);
  CHECK(session.run(after(in_branch, [&] { return b + 0; })).item<int>() == 21);
}

TEST_CASE_METHOD(InGraph, "Writing a variable leaves its initial value, and others that began with it, as they were") {
  const Value ones = constant(std::vector<float>(1000, 1));
  const Variable a = variable(ones), b = variable(ones);
  for (int round = 0; round < 2; ++round) {
    session.run(global_variables_initializer());
    for (int step = 0; step < 3; ++step) session.run(assign_add(a, a));
    CHECK(session.run(reduce_sum(a)).item<float>() == 8000);
    CHECK(session.run(reduce_sum(b + ones)).item<float>() == 2000);
  }
}

TEST_CASE_METHOD(InGraph, "A fetched variable is a copy") {
  const Variable v = variable({1.0, 2.0});
  session.run(global_variables_initializer());
  Tensor fetched = session.run(v);
  session.run(assign_add(v, {1, 1}));
  CHECK(difference(fetched, "[1 2]") == "");
  session.run(v).values<float>()[0] = 99;
  CHECK(difference(session.run(v), "[2 3]") == "");
}

TEST_CASE_METHOD(InGraph, "An initial value may use other variables") {
  const Variable first = variable(3.0F), second = variable(first * 2), third = variable(second + first);
  session.run(global_variables_initializer());
  CHECK(session.run(third).item<float>() == 9);
}

TEST_CASE_METHOD(InGraph, "A value that does not fit leaves the variable as it was") {
  const Variable v = variable({1.0, 2.0}, "v");
  const Value anything = placeholder(float32);
  session.run(global_variables_initializer());
  CHECK_FAILS(assign(v, {1, 2, 3}), "shape [2] cannot take a value of shape [3]");
  CHECK_FAILS(session.run(assign(v, anything), {{anything, 1.0F}}), "cannot take a value of shape []");
  CHECK(difference(session.run(v), "[1 2]") == "");
}

TEST_CASE_METHOD(InGraph, "Only floating-point variables that ask for it are trainable") {
  const Variable weight = variable(1.0F, "net/weight"), frozen = variable(1.0F, "frozen", {.trainable = false});
  variable(1, "count");
  CHECK(global_variables().size() == 3);
  CHECK(trainable_variables() == std::vector{weight});
  CHECK(global_variables("net") == std::vector{weight});
  CHECK(weight.name() == "net/weight");
  CHECK(weight.trainable());
  CHECK_FALSE(frozen.trainable());
  CHECK_FAILS(Variable(constant(1)), "is not a variable");
}

}  // namespace
}  // namespace engine::test
