// Times one eager training step of the mlp_small workload, written as a user would, with layers and a tape.
#include <benchmark/benchmark.h>
#include <engine/engine.h>

#include "bench/workload_values.h"

using namespace engine;

namespace {

layers::Dense dense(int64_t units, int64_t position, const layers::Function& activation = {}) {
  const auto kernel = [=](const Shape& shape, DType) { return bench::parameter(position, shape); };
  const auto bias = [=](const Shape& shape, DType) { return bench::parameter(position + 1, shape); };
  return layers::Dense(units, {.activation = activation, .kernel_initializer = kernel, .bias_initializer = bias});
}

void training_step(benchmark::State& state) {
  enable_eager_execution();
  const Value x = bench::input(0, {32, 16}), y = bench::input(1, {32}, 4);
  const layers::Sequential model({dense(64, 0, nn::relu), dense(64, 2, nn::relu), dense(4, 4)});
  const train::Adam optimizer(1e-4);
  const auto loss = [&] { return losses::sparse_softmax_cross_entropy(y, model(x)); };
  const auto step = [&] {
    const GradientTape tape;
    optimizer.minimize(loss());
  };
  for (int i = 0; i < 3; ++i) step();
  state.counters["loss"] = eval(loss()).item<double>();

  for ([[maybe_unused]] const auto round : state) step();

  state.SetLabel(list_instruction_sets().back());
}

BENCHMARK(training_step)->Unit(benchmark::kMicrosecond)->UseRealTime()->Repetitions(5);

}  // namespace

BENCHMARK_MAIN();
