// What runs, and how often, in branches and loops; their errors; and gradients beyond those of the op table.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <thread>

#include "engine/engine.h"
#include "engine/graph/build.h"
#include "test/support/tensors.h"

namespace engine::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Values = std::vector<Value>;

struct InNewGraph {
  Graph graph;
  Scope scope = graph.as_default();
};

Value repeat(const Operand& times, const Value& start, const std::function<Value(const Value&)>& step) {
  return while_loop([&](const Values& v) { return v[0] < times; },
                    [&](const Values& v) -> Values { return {v[0] + 1, step(v[1])}; }, {0, start})[1];
}

Session initialized() {
  const Session session;
  session.run(global_variables_initializer());
  return session;
}

TEST_CASE_METHOD(InNewGraph, "The untaken branch neither runs nor fails") {
  Value pred = placeholder(boolean, {}), x = placeholder(float32);
  const Variable runs = variable(0);
  const Value y = cond(
      pred, [&] { return x; },
      [&] {
        const Scope after = control_dependencies({assign_add(runs, 1), assert_that(false)});
        return reshape(x, {3}) * cast(floordiv(1, constant(0)), float32);
      });
  const Session session = initialized();
  const Results results =
      session.run({.feeds = {{pred, true}, {x, {1.0F, 2.0F}}}, .fetches = {y, gradients(y, {x})[0]}});
  CHECK(difference(results[0], "[1 2]") == "");
  CHECK(difference(results[1], "[1 1]") == "");
  CHECK(session.run(runs).item<int>() == 0);
  CHECK_THAT(error_of([&] { session.run(y, {{pred, false}, {x, {1.0F, 2.0F}}}); }), ContainsSubstring("Reshape"));
}

TEST_CASE_METHOD(InNewGraph, "An endless loop in the untaken branch is never started") {
  const Value pred = placeholder(boolean, {});
  const auto endless = [] {
    return while_loop([](const Values&) { return constant(true); }, [](const Values& v) { return v; }, {0})[0];
  };
  CHECK(Session().run(cond(pred, endless, [] { return constant(4); }), {{pred, false}}).item<int>() == 4);
}

TEST_CASE_METHOD(InNewGraph, "case_when takes the first branch whose predicate holds") {
  const Value x = placeholder(float32, {});
  const Value y = case_when({{x > 2, [&] { return x * 100; }}, {x > 1, [&] { return x * 10; }}}, [&] { return -x; });
  const Callable call = Session().compile({.feeds = {x}, .fetches = {y, gradients(y, {x})[0]}});
  CHECK(call(3.0F)[0].item<float>() == 300);
  CHECK(call(2.0F)[0].item<float>() == 20);
  CHECK(call(2.0F)[1].item<float>() == 10);
  CHECK(call(1.0F)[1].item<float>() == -1);
}

TEST_CASE_METHOD(InNewGraph, "A subgraph needs only what its results use") {
  const Value unfed = placeholder(float32, {});
  const auto branch = [&] {
    exp(unfed);
    return constant(1);
  };
  const Value pred = placeholder(boolean, {});
  CHECK(Session().run(cond(pred, branch, branch), {{pred, true}}).item<int>() == 1);
}

TEST_CASE_METHOD(InNewGraph, "Assignments run once per turn, however many gradients are taken") {
  const Variable turns = variable(0.0F);
  const Value x = placeholder(float32, {});
  const Value y = repeat(3, x, [&](const Value& v) {
    return cond(x > 0, [&] { return v * x * assign_add(turns, 1); }, [&] { return v; });
  });
  const Callable before = initialized().compile({.feeds = {x}, .fetches = {y}});
  const Value first = gradients(y, {x})[0], again = gradients(y, {x})[0], second = gradients(first, {x})[0];
  const Session session = initialized();
  const Results results = session.run({.feeds = {{x, 2.0F}}, .fetches = {y, first, again, second}});
  CHECK(difference(Tensor::stack({results.begin(), results.end()}), "[96 192 192 288]") == "");  // y = 6 x^4
  CHECK(session.run(turns).item<float>() == 3);
  CHECK(before(2.0F)[0].item<float>() == 96);
}

TEST_CASE_METHOD(InNewGraph, "A gradient sees the random numbers of the forward pass") {
  const Value x = placeholder(float64, {});
  const auto scaled = [](const Value& v) { return v * random_uniform(Shape(), {.dtype = float64}); };
  const Value y =
      repeat(4, x, [&](const Value& v) { return cond(x > 0, [&] { return scaled(v); }, [&] { return v; }); });
  const Callable call = Session().compile({.feeds = {x}, .fetches = {y, gradients(y, {x})[0]}});
  const Results results = call(1.0);
  CHECK(difference(results[0], results[1]) == "");
  CHECK(call(1.0)[0].item<double>() != results[0].item<double>());
}

TEST_CASE_METHOD(InNewGraph, "Gradients reach variables and captured constants, to the fourth order") {
  const Variable weight = variable(2.0F);
  const Value factor = constant(3.0F);
  const Value y =
      repeat(5, factor, [&](const Value& v) { return repeat(1, v, [&](const Value& u) { return u * weight; }); });
  const Session session = initialized();
  CHECK(session.run(gradients(y, {factor})[0]).item<float>() == 32);
  Value derivative = y;
  for (const float expected : {240, 480, 720, 720}) {
    derivative = gradients(derivative, {weight})[0];
    CHECK(session.run(derivative).item<float>() == expected);
  }
}

TEST_CASE_METHOD(InNewGraph, "A loop variable that does not affect y has no gradient") {
  const Value a = placeholder(float32, {}), b = placeholder(float32, {});
  const Values last = while_loop([](const Values& v) { return v[1] < 9; },
                                 [](const Values& v) -> Values { return {v[0] * 2, v[1] + 1}; }, {a, b});
  CHECK_FALSE(gradients(last[0], {a, b}, {.missing = MissingGradient::empty})[1].has_value());
}

TEST_CASE_METHOD(InNewGraph, "A body can take gradients and update variables") {
  const Variable weight = variable(8.0F);
  const Value last = repeat(3, constant(0.0F), [&](const Value&) {
    const Value loss = cond(weight > 0, [&] { return square(weight); }, [&] { return -weight; });
    return assign_sub(weight, 0.25 * gradients(loss, {weight})[0]);
  });
  CHECK(initialized().run(last).item<float>() == 1);
}

TEST_CASE_METHOD(InNewGraph, "A custom gradient holds inside a loop") {
  const Value x = placeholder(float32, {});
  const Value y = repeat(2, x, [](const Value& v) {
    return custom_gradient({v}, v + 1, [](const Value& grad, const Values&, const Value&) { return Values{grad * 5}; });
  });
  CHECK(Session().run(gradients(y, {x})[0], {{x, 1.0F}}).item<float>() == 25);
}

TEST_CASE_METHOD(InNewGraph, "maximum_iterations ends a loop") {
  const Value limit = placeholder(int32, {});
  const Values last =
      while_loop([](const Values& v) { return v[0] < 100; }, [](const Values& v) -> Values { return {v[0] * 2}; }, {1},
                 {.maximum_iterations = limit});
  CHECK(Session().run(last[0], {{limit, 3}}).item<int>() == 8);
  CHECK(Session().run(last[0], {{limit, 30}}).item<int>() == 128);
}

TEST_CASE_METHOD(InNewGraph, "Shapes stay static through branches and scans") {
  const Value rows = placeholder(float32, {5, -1, 3});
  const Value states = scan([](const Value& state, const Value& row) { return state + row; }, rows);
  CHECK(states.shape() == Shape{5, -1, 3});
  const Value either = cond(placeholder(boolean, {}), [] { return zeros({2, 3}); }, [] { return zeros({4, 3}); });
  CHECK(either.shape() == Shape{-1, 3});
}

TEST_CASE_METHOD(InNewGraph, "A scan of no rows gives no rows, and a zero gradient") {
  const Value rows = placeholder(float32, {-1, -1}), start = placeholder(float32, {-1});
  const Value states = scan([](const Value& state, const Value& row) { return state * row; }, rows, start);
  const Values grads = gradients(states, {rows, start});
  const Results results = Session().run(
      {.feeds = {{rows, Tensor(float32, {0, 2})}, {start, {1.0F, 2.0F}}}, .fetches = {states, grads[0], grads[1]}});
  CHECK(difference(results[0], "(0,2) []") == "");
  CHECK(difference(results[1], "(0,2) []") == "");
  CHECK(difference(results[2], "[0 0]") == "");
}

TEST_CASE_METHOD(InNewGraph, "A scan of a hundred thousand rows has a gradient") {
  constexpr int kRows = 100'000;
  const Value rows = placeholder(float64, {-1});
  const Value sums = scan([](const Value& state, const Value& row) { return state + row * row; }, rows, 0.0);
  const Tensor gradient = Session().run(gradients(sums, {rows})[0], {{rows, std::vector<double>(kRows, 0.5)}});
  CHECK(gradient.values<double>().front() == kRows);
  CHECK(gradient.values<double>().back() == 1);
}

TEST_CASE_METHOD(InNewGraph, "map_fn goes through several tensors, which must have as many rows") {
  const Value names = placeholder(DType::string, {-1}), numbers = placeholder(int32, {-1});
  const Values mapped = map_fn([](const Values& row) -> Values { return {row[1] > 1, row[0]}; }, {names, numbers});
  const Session session;
  const Results results =
      session.run({.feeds = {{names, parse_tensor("string [a b]")}, {numbers, {1, 2}}}, .fetches = mapped});
  CHECK(difference(results[0], "bool [0 1]") == "");
  CHECK(difference(results[1], "string [a b]") == "");
  CHECK_THAT(error_of([&] { session.run(mapped[0], {{names, parse_tensor("string [a]")}, {numbers, {1, 2}}}); }),
             ContainsSubstring("the numbers of rows must be equal"));
}

TEST_CASE_METHOD(InNewGraph, "Mistakes in a subgraph fail while it is built, citing the user's line") {
  Value pred = placeholder(boolean, {}), x = placeholder(float32, {2});
  const auto same = [&] { return x; };
  CHECK_THAT(
      error_of([&] { cond(pred, same, [] { return constant(1); }); }),
      ContainsSubstring("float32 in one branch, and int32 in another") && ContainsSubstring("structured_test.cc"));
  CHECK_THAT(error_of([&] { cond(x, same, same); }), ContainsSubstring("bool is needed"));
  CHECK_THAT(error_of([&] { repeat(2, x, [](const Value& v) { return concat({v, v}, 0); }); }),
             ContainsSubstring("must keep the shape [2], but gets [4]"));
  CHECK_THAT(error_of([&] { repeat(2, x, [](const Value& v) { return cast(v, float64); }); }),
             ContainsSubstring("changes from float32 to float64"));
  Value leaked;
  cond(pred, [&] { return leaked = exp(x); }, same);
  CHECK_THAT(error_of([&] { return x + leaked; }), ContainsSubstring("the inside of a branch or loop"));
  CHECK_THAT(error_of([&] { return leaked + x; }), ContainsSubstring("the inside of a branch or loop"));
}

TEST_CASE_METHOD(InNewGraph, "An error inside a loop names the inner node, and the session goes on") {
  const Value divisor = placeholder(int32, {});
  const Value y = repeat(2, constant(8), [&](const Value& v) { return floordiv(v, divisor, "culprit"); });
  const Session session;
  CHECK_THAT(error_of([&] { session.run(y, {{divisor, 0}}); }), ContainsSubstring("while/culprit"));
  CHECK(session.run(y, {{divisor, 2}}).item<int>() == 2);
}

TEST_CASE_METHOD(InNewGraph, "Threads run a loop while another takes its gradients") {
  const Value x = placeholder(float32, {});
  const Value y = repeat(6, x, [](const Value& v) { return v * 2; });
  const Session session;
  float sums[2] = {};
  {
    const std::jthread forward([&] {
      for (int i = 0; i < 20; ++i) sums[0] += session.run(y, {{x, 1.0F}}).item<float>();
    });
    for (int i = 0; i < 20; ++i) sums[1] += session.run(gradients(y, {x})[0], {{x, 1.0F}}).item<float>();
  }
  CHECK(sums[0] == 20 * 64);
  CHECK(sums[1] == 20 * 64);
}

TEST_CASE("In eager mode branches and loops are plain C++") {
  const Scope eager = internal::enter({.eager = true});
  int calls = 0;
  const auto counted = [&](const Value& v) { return ++calls, v * 2; };
  CHECK(repeat(3, constant(1), counted).static_value()->item<int>() == 8);
  CHECK(calls == 3);
  CHECK(cond(false, [&] { return counted(constant(1)); }, [] { return constant(7); }).static_value()->item<int>() == 7);
  CHECK(calls == 3);
  const auto sum = [](const Value& state, const Value& row) { return state + row; };
  CHECK(difference(*scan(sum, {1, 2, 3}, {}, {.reverse = true}).static_value(), "int32 [6 5 3]") == "");
  CHECK(difference(*map_fn(counted, Tensor(float32, {0, 2})).static_value(), "(0,2) []") == "");
}

}  // namespace
}  // namespace engine::test
