// Times one training step of the 17-point model, called from C++ with feeds.
#include <benchmark/benchmark.h>
#include <engine/engine.h>

using namespace engine;

namespace {

void training_step(benchmark::State& state) {
  const std::vector<float> xs = {3.3,   4.4,   5.5,    6.71,  6.93,  4.168, 9.779, 6.182, 7.59,
                                 2.167, 7.042, 10.791, 5.313, 7.997, 5.654, 9.27,  3.1};
  const std::vector<float> ys = {1.7,   2.76,  2.09,  3.19, 1.694, 1.573, 3.366, 2.596, 2.53,
                                 1.221, 2.827, 3.465, 1.65, 2.904, 2.42,  2.94,  1.3};
  const Scope scope = Graph().as_default();
  const Value x = placeholder(float32, {-1}), y = placeholder(float32, {-1});
  const Variable weight = variable(0.0F), bias = variable(0.0F);
  const Operation descend = train::GradientDescent(0.01).minimize(reduce_mean(square(weight * x + bias - y)));
  const Session session;
  session.run(global_variables_initializer());
  const Callable step = session.compile({.feeds = {x, y}, .targets = {descend}});
  step(xs, ys);

  for ([[maybe_unused]] const auto round : state) step(xs, ys);

  state.counters["slope"] = session.run(weight).item<double>();
  state.SetLabel(list_instruction_sets().back());
}

BENCHMARK(training_step)->Unit(benchmark::kMicrosecond)->UseRealTime()->Repetitions(5);

}  // namespace

BENCHMARK_MAIN();
