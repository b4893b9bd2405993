// Graphs of Switch and Merge in the forms that TensorFlow 1 and its tools leave them in.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "engine/engine.h"
#include "engine/graph/build.h"
#include "test/control/legacy_flow.h"
#include "test/support/tensors.h"

namespace engine::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using internal::make_op;
using internal::make_operation;

struct WithInputs {
  Graph graph;
  Scope scope = graph.as_default();
  Value pred = placeholder(boolean, {}), x = placeholder(float32, {});

  float run(const Value& y, bool holds, float input) const {
    return Session().run(y, {{pred, holds}, {x, input}}).item<float>();
  }
};

Values unchanged(const Values& values) { return values; }

TEST_CASE_METHOD(WithInputs, "Conditionals on one predicate can follow each other") {
  Value y = x;
  for (int i = 0; i < 3; ++i)
    y = legacy_cond(pred, {y + 1}, [](const Values& v) -> Values { return {v[0] * 2}; }, unchanged)[0];
  CHECK(run(y, true, 0) == 14);
  CHECK(run(y, false, 0) == 3);
  CHECK(run(gradients(y, {x})[0], true, 0) == 8);
}

TEST_CASE_METHOD(WithInputs,
                 "A later conditional can use a value from inside an earlier one, as TensorFlow's gradients do") {
  const Variable runs = variable(0.0F);
  Value inside;
  const auto first = [&](const Values& v) -> Values {
    const Scope in_branch = control_dependencies({identity(v[0])});
    inside = v[0] * assign_add(runs, 3);
    return {inside + 1};
  };
  const Value y = legacy_cond(pred, {x}, first, unchanged)[0];
  const Value z = legacy_cond(pred, {y * 2}, [&](const Values& v) -> Values { return {v[0] * inside}; }, unchanged)[0];
  const Value slope = gradients(z, {x})[0];
  const Session session;
  session.run(global_variables_initializer());
  CHECK(session.run(z, {{pred, false}, {x, 1.0F}}).item<float>() == 2);
  const Results results = session.run({.feeds = {{pred, true}, {x, 1.0F}}, .fetches = {z, slope}});
  CHECK(results[0].item<float>() == 24);  // 2 (3x + 1) 3x
  CHECK(results[1].item<float>() == 42);
  CHECK(session.run(runs).item<float>() == 3);
}

TEST_CASE_METHOD(WithInputs, "Switching on a predicate inside its own branch changes nothing") {
  const auto twice = [](const Values& v) -> Values { return {v[0] * 2}; };
  const auto again = [&](const Values& v) -> Values {
    const Value switched = make_operation("Switch", {v[0], pred}).output(1);
    return {legacy_cond(pred, v, twice, unchanged)[0] + switched};
  };
  const Value y = legacy_cond(pred, {x}, again, unchanged)[0];
  CHECK(run(y, true, 1) == 3);
  CHECK(run(y, false, 1) == 1);
  CHECK(run(gradients(y, {x})[0], true, 1) == 3);
}

TEST_CASE_METHOD(WithInputs, "A node inside a branch can be fed, fetched and run") {
  Value inside;
  const Value y = legacy_cond(
      pred, {x}, [&](const Values& v) { return Values{(inside = exp(v[0] * 0, "inside")) + 1}; }, unchanged)[0];
  CHECK(run(inside, true, 5) == 1);
  CHECK_THAT(error_of([&] { run(inside, false, 5); }),
             ContainsSubstring("was not taken") && ContainsSubstring("inside"));
  CHECK_NOTHROW(Session().run(inside.operation(), {{pred, false}, {x, 1.0F}}));
  CHECK(Session().run(y, {{pred, true}, {x, 1.0F}, {inside, 7.0F}}).item<float>() == 8);
}

TEST_CASE_METHOD(WithInputs, "A Merge tells which input it took") {
  const Operation fork = make_operation("Switch", {x, pred});
  const Value index = cast(make_operation("Merge", {fork.output(0), fork.output(1)}).output(1), float32);
  CHECK(run(index, true, 0) == 1);
  CHECK(run(index, false, 0) == 0);
  CHECK(run(make_op("Merge", {x}), false, 4) == 4);
}

TEST_CASE_METHOD(WithInputs, "A frame runs once, with the same random numbers, for its result and all its gradients") {
  const Variable turns = variable(0);
  const Value y = legacy_while(
      {constant(0), x}, {turns.handle()}, [](const Values& v) { return v[0] < 3; },
      [](const Values& v) -> Values {
        const Scope in_turn = control_dependencies({v[0]});
        const Scope counted = control_dependencies({make_operation("AssignAddVariableOp", {v[2], 1})});
        return {v[0] + 1, v[1] * random_uniform(Shape())};
      })[1];
  const Value first = gradients(y, {x})[0], again = gradients(y * y, {x})[0];
  const Session session;
  session.run(global_variables_initializer());
  const Results results = session.run({.feeds = {{x, 1.0F}}, .fetches = {y, first, again, 2 * y * y}});
  CHECK(difference(results[1], results[0]) == "");
  CHECK(difference(results[2], results[3]) == "");
  CHECK(session.run(turns).item<int>() == 3);
  CHECK(y.operation().type() == "Exit");
}

TEST_CASE_METHOD(WithInputs, "A loop may leave through the gate that TensorFlow's optimizers put after a Switch") {
  const Value plain = legacy_while(
      {x}, {}, [](const Values& v) { return v[0] < 10; }, [](const Values& v) { return Values{v[0] * 2}; })[0];
  const Value last = plain.operation().inputs()[0];
  const Value gate = add_operation({"Identity", {last}, {}, "gate", {group({last.operation()})}}).output();
  CHECK(run(make_op("Exit", {gate}), true, 3) == 12);
}

TEST_CASE_METHOD(WithInputs, "A chain of twenty thousand nodes in a branch needs no deep recursion") {
  const auto chain = [](Values v) {
    for (int i = 0; i < 10'000; ++i) v[0] = -identity(v[0]);
    return v;
  };
  CHECK(run(legacy_cond(pred, {x}, chain, unchanged)[0], true, 3) == 3);
}

TEST_CASE_METHOD(WithInputs, "Control flow that does not nest fails by name") {
  const Value here = make_operation("Switch", {x, pred}).output(1),
              there = make_operation("Switch", {x, x > 0}).output(0);
  CHECK_THAT(error_of([&] { run(add(here, there, "mixed"), true, 0); }),
             ContainsSubstring("'mixed'") && ContainsSubstring("not nested"));
  CHECK_THAT(error_of([&] { run(make_op("Merge", {here, there}), true, 0); }),
             ContainsSubstring("two sides of one predicate"));
  CHECK_THAT(error_of([&] { run(make_op("Exit", {x}), true, 0); }), ContainsSubstring("a loop's Switch"));
  Value inside;
  legacy_while(
      {x}, {}, [](const Values& v) { return v[0] < 3; }, [&](const Values& v) { return Values{inside = v[0] + 1}; });
  CHECK_THAT(error_of([&] { run(inside, true, 0); }), ContainsSubstring("inside a loop cannot be fetched"));
}

}  // namespace
}  // namespace engine::test
