// recompute_grad changes the memory of a step, and nothing else.
#include <unistd.h>

#include <cstdio>

#include "engine/engine.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

struct Step {
  Results results;
  int64_t arena = 0;
  float updates = 0;
};

// The size of the arena in the plan that `run` prints.
int64_t arena_of(const std::function<void()>& run) {
  std::FILE* file = std::tmpfile();
  const int terminal = dup(STDERR_FILENO);
  dup2(fileno(file), STDERR_FILENO);
  const std::string error = error_of(run);
  std::fflush(stderr);
  dup2(terminal, STDERR_FILENO);
  close(terminal);
  std::rewind(file);
  std::string text;
  for (int c = std::fgetc(file); c != EOF; c = std::fgetc(file)) text += static_cast<char>(c);
  std::fclose(file);
  const std::string before = "with an arena of ";
  REQUIRE(error == "no error");
  REQUIRE(text.find(before) != std::string::npos);
  return std::stoll(text.substr(text.find(before) + before.size()));
}

// Eight residual blocks, each with activations eight times as wide as its input.
Step run_step(bool recomputes, int64_t declared_batch) {
  const Graph graph;
  const Scope scope = graph.as_default();
  set_random_seed(3);
  const Variable counter = variable(0.0, "counter", {.trainable = false});
  const Value x = placeholder(float32, {declared_batch, 8});
  std::vector<Value> weights;
  Value hidden = x;
  for (uint32_t i = 0; i < 8; ++i) {
    const auto block = [&](const Value& input) {
      const Variable up = variable(random_tensor(float32, {8, 64}, i, -0.3, 0.3));
      const Variable down = variable(random_tensor(float32, {64, 8}, 10 + i, -0.1, 0.1));
      weights.insert(weights.end(), {up, down});
      const Value wide = sin(tanh(matmul(nn::layer_norm(input), up)));
      const Scope counted = control_dependencies({assign_add(counter, 1)});
      return input + nn::dropout(matmul(wide, down), 0.25);
    };
    hidden = recomputes ? recompute_grad(block, hidden) : block(hidden);
  }
  const Value loss = reduce_mean(square(hidden));
  const std::vector<Value> grads = gradients(loss, weights);
  const Operation descend = train::GradientDescent(0.1).minimize(loss);
  const Session session;
  session.run(global_variables_initializer());
  const std::vector<Feed> feeds = {{x, random_tensor(float32, {256, 8}, 20)}};
  Step step = {.results = session.run({.feeds = feeds, .fetches = grads})};
  step.updates = session.run(counter).item<float>();
  step.arena = arena_of([&] { session.with_options({.dump_plans = true}).run(descend, feeds); });
  return step;
}

TEST_CASE("Recomputation gives the same gradients, masks and updates in far less memory") {
  for (const int64_t batch : {256, -1}) {
    const Step plain = run_step(false, batch), lean = run_step(true, batch);
    for (size_t i = 0; i < plain.results.size(); ++i) CHECK(difference(lean.results[i], plain.results[i]) == "");
    CHECK(lean.updates == 8);
    INFO("arenas of " << lean.arena << " and " << plain.arena << " bytes");
    CHECK(2 * lean.arena < plain.arena);
  }
}

TEST_CASE_METHOD(InGraph, "Recomputation works inside loops and maps, and to the second order") {
  const Value x = constant(random_tensor(float64, {3, 2}, 1));
  const auto cell = [&](const Value& v) { return sin(v * v) * reduce_sum(x); };
  const auto lean = [&](const Value& v) { return recompute_grad(cell, v); };
  const Tensor expected = session.run(hessian(cell(x), x));
  CHECK(difference(session.run(hessian(lean(x), x)), expected) == "");
  CHECK(difference(session.run(hessian(map_fn(lean, x), x)), expected) == "");
  CHECK(difference(session.run(hessian(vectorized_map(lean, x), x)), expected) == "");
  const auto whole = [&](const Value& v) { return map_fn(lean, v); };
  CHECK(difference(session.run(hessian(recompute_grad(whole, x), x)), expected) == "");
}

TEST_CASE_METHOD(Eagerly, "Eager recomputation has the function's gradient") {
  const auto cubes = [](const Value& v) { return recompute_grad([](const Value& u) { return u * u * u; }, v); };
  CHECK(difference(eval(hessian(cubes, 2.0)), "12") == "");
}

}  // namespace
}  // namespace engine::test
