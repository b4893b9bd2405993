// Every run sees the variables as they were at one moment, whatever other threads write.
#include <atomic>
#include <future>
#include <semaphore>
#include <thread>

#include "engine/array.h"
#include "engine/control_flow.h"
#include "engine/eager.h"
#include "engine/layers.h"
#include "engine/math.h"
#include "engine/op.h"
#include "engine/optimizers.h"
#include "engine/variables.h"
#include "test/support/eagerly.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

using Values = std::vector<Value>;

// Holds a run in the middle, until the test lets it go on.
struct Gate {
  std::binary_semaphore reached{0}, opened{0};
};

Gate& gate() {
  static Gate instance;
  return instance;
}

Value through_gate(const Value& x) {
  static std::once_flag once;
  std::call_once(once, [] {
    register_op({.signature = "Gate(x: int32) -> (y: int32)",
                 .shape = [](const OpContext&) { return std::vector{Shape()}; },
                 .kernel =
                     [](const KernelContext& context) {
                       gate().reached.release();
                       gate().opened.acquire();
                       context.output().values<int>()[0] = context.input(0).item<int>();
                     },
                 .stateful = true});
  });
  return add_operation({.type = "Gate", .inputs = {x}}).output();
}

TEST_CASE_METHOD(InGraph, "A prediction never mixes the weights of two steps") {
  std::vector<Operation> updates;
  Values firsts;
  for (int i = 0; i < 8; ++i) {
    const Variable weights = variable(zeros({5000}));
    updates.push_back(assign(weights, weights + 1).operation());
    firsts.push_back(reduce_max(weights));
  }
  const Value all = stack(firsts);
  const Callable train = session.compile({.targets = {group(updates)}});
  const Callable predict = session.compile({.fetches = {reduce_max(all) - reduce_min(all), reduce_max(all)}});
  session.run(global_variables_initializer());

  const std::jthread trainer([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) train();
  });
  int mixed = 0;
  float last = 0;
  for (int steps_seen = 0; steps_seen < 300;) {
    const Results seen = predict();
    mixed += seen[0].item<float>() != 0 || seen[1].item<float>() < last;
    steps_seen += seen[1].item<float>() != std::exchange(last, seen[1].item<float>());
  }
  CHECK(mixed == 0);
}

TEST_CASE_METHOD(InGraph, "A slow reader holds up no writer, and sees none of its writes, even inside a loop") {
  const Variable a = variable(1), b = variable(1);
  const Value late = while_loop([](const Values& v) { return v[0] < 2; },
                                [&](const Values& v) { return Values{v[0] + b}; }, {through_gate(a)})[0];
  const Operation step = group({assign_add(a, 10), assign_add(b, 10)});
  session.run(global_variables_initializer());
  auto reader = std::async(std::launch::async, [&] { return session.run(late).item<int>(); });
  gate().reached.acquire();
  session.run(step);
  session.run(step);
  CHECK(session.run(a + b).item<int>() == 42);
  gate().opened.release();
  CHECK(reader.get() == 2);
}

TEST_CASE_METHOD(InGraph, "A writer that stalls halfway holds up no reader, which sees the values from before it") {
  const Variable a = variable(1), b = variable(1);
  const Value step = assign(b, through_gate(assign_add(a, 10))), sum = a + b;
  session.run(global_variables_initializer());
  auto writer = std::async(std::launch::async, [&] { session.run(step); });
  gate().reached.acquire();
  CHECK(session.run(sum).item<int>() == 2);
  gate().opened.release();
  writer.get();
  CHECK(session.run(sum).item<int>() == 22);
}

TEST_CASE_METHOD(Eagerly, "An eager op or layer sees the variables between two steps of another thread") {
  const Variable a = variable(zeros({5000})), b = variable(zeros({5000}));
  const layers::Lambda gap([&](const Value& x) { return reduce_max(a + x) - reduce_max(b + x); });
  std::atomic<int> steps = 0;
  const std::jthread trainer([&](const std::stop_token& stop) {
    enable_eager_execution();
    const train::GradientDescent optimizer(1);
    for (; !stop.stop_requested(); ++steps) optimizer.apply_gradients({{ones({5000}), a}, {ones({5000}), b}});
  });
  int mixed = 0;
  for (int round = 0; round < 500 || steps < 500; ++round) {
    mixed += eval(reduce_max(abs(a - b))).item<float>() != 0 || eval(gap(0.0F)).item<float>() != 0;
  }
  CHECK(mixed == 0);
}

}  // namespace
}  // namespace engine::test
