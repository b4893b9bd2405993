// Times one eager training step of the mlp_small workload, written as a user would, with layers and a tape.
#include <benchmark/benchmark.h>
#include <engine/engine.h>

#include <cmath>

using namespace engine;

namespace {

constexpr int64_t kModulus = 65521;

// The workloads' integer noise, so that every peer starts from the same numbers.
Value noise(const Shape& shape, int64_t salt) {
  const Value index = range(shape.num_elements(), {}, {}, {.dtype = int64});
  return reshape((index * index * 31 + index * 7919 + salt * 104729) % kModulus, shape);
}

Value real_noise(const Shape& shape, int64_t salt, double size) {
  return (cast(noise(shape, salt), float32) * (2.0 / kModulus) - 1) * size;
}

layers::Dense dense(int64_t units, int64_t salt, const layers::Function& activation = {}) {
  const auto kernel = [=](const Shape& shape, DType) { return real_noise(shape, salt, std::sqrt(3.0 / shape[0])); };
  const auto bias = [=](const Shape& shape, DType) { return real_noise(shape, salt + 1, 0.1); };
  return layers::Dense(units, {.activation = activation, .kernel_initializer = kernel, .bias_initializer = bias});
}

void training_step(benchmark::State& state) {
  enable_eager_execution();
  const Value x = real_noise({32, 16}, 101, 1), y = cast(noise({32}, 102) % 4, int32);
  const layers::Sequential model({dense(64, 1, nn::relu), dense(64, 3, nn::relu), dense(4, 5)});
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
