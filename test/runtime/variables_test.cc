// The state that a session keeps, and the order of reads and writes.
#include "engine/variables.h"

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
