// What gradients() does beyond each op's own rule.
#include "engine/gradients.h"

#include "engine/math.h"
#include "engine/variables.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

TEST_CASE_METHOD(InGraph, "Gradients add up over paths, and can be taken to any order") {
  const Value x = placeholder(float64, {});
  Value derivative = x * x * x * x + x;
  for (const double expected : {33, 48, 48, 24}) {
    derivative = gradients(derivative, {x})[0];
    CHECK(session.run(derivative, {{x, 2.0}}).item<double>() == expected);
  }
}

TEST_CASE_METHOD(InGraph, "Gradient nodes get a scope of their own") {
  const Value x = placeholder(float32), y = square(x);
  const size_t before = graph.operations().size();
  gradients(y, {x});
  const std::vector<Operation> operations = graph.operations();
  REQUIRE(operations.size() > before);
  for (size_t i = before; i < operations.size(); ++i) CHECK(operations[i].name().starts_with("gradients/"));
}

TEST_CASE_METHOD(InGraph, "grad_ys weighs the ys, and stopped values are constants") {
  const Value x = constant({1.0, 2.0}), twice = 2 * x;
  CHECK(difference(session.run(gradients({twice, x}, {x}, {.grad_ys = {{1, 10}, {5, 5}}})[0]), "[7 25]") == "");
  CHECK(difference(session.run(gradients(x * stop_gradient(x), {x})[0]), "[1 2]") == "");
  CHECK(difference(session.run(gradients(x + twice, {x, twice})[0]), "[3 3]") == "");
  const std::vector<Value> partial = gradients(x + twice, {x, twice}, {.stop_gradients = {twice}});
  CHECK(difference(session.run(partial[0]), "[1 1]") == "");
  CHECK(difference(session.run(partial[1]), "[1 1]") == "");
  CHECK_FAILS(gradients(twice, {x}, {.grad_ys = {{1, 2, 3}}}), "has shape [3]");
}

TEST_CASE_METHOD(InGraph, "Not differentiable differs from not connected") {
  const Value x = constant({1.0, 2.0}, {.name = "x"}), other = constant(1.0);
  const Value position = cast(argmax(x, 0, {.name = "best"}), float32);
  CHECK_FAILS(gradients(other, {x}), "'x:0': it is not connected");
  CHECK_FAILS(gradients(position, {x}), "not differentiable with respect to 'x:0'");
  CHECK_FAILS(gradients(position, {x}), "node 'best' (op ArgMax)");
  CHECK_FALSE(gradients(other, {x}, {.missing = MissingGradient::empty})[0].has_value());
  CHECK(difference(session.run(gradients(position, {x}, {.missing = MissingGradient::zeros})[0]), "[0 0]") == "");
}

TEST_CASE_METHOD(InGraph, "A variable's gradient gathers from all of its reads") {
  const Variable v = variable(3.0F);
  const Value gradient = gradients(v * v.read(), {v})[0];
  session.run(global_variables_initializer());
  CHECK(session.run(gradient).item<float>() == 6);
}

TEST_CASE_METHOD(InGraph, "A custom gradient replaces that of the ops inside") {
  const Value x = constant(100.0);
  // The plain gradient of this is inf / inf.
  const Value y = custom_gradient({x}, log(1 + exp(x)), [](const Value& grad, const auto& inputs, const Value&) {
    return std::vector{grad * sigmoid(inputs[0])};
  });
  CHECK(session.run(gradients(3 * y, {x})[0]).item<float>() == 3);
}

TEST_CASE_METHOD(InGraph, "A long chain differentiates and runs without recursion") {
  const Value x = placeholder(float64, {});
  Value y = x;
  for (int i = 0; i < 20'000; ++i) y = -y;
  CHECK(session.run(gradients(y, {x})[0] + y, {{x, 2.0}}).item<double>() == 3);
}

}  // namespace
}  // namespace engine::test
