// The op table on the GPU, or on the emulator. With ENGINE_TEST_FULL set, every row is also run with fusion.
#include <set>

#include "engine/gradients.h"
#include "engine/graph/registry.h"
#include "test/gpu/emulated.h"
#include "test/ops/harness.h"

namespace engine::test {
namespace {

const SessionOptions kFused = {.device = "gpu"}, kUnfused = {.device = "gpu", .disabled_passes = {"fuse"}};

bool is_full_run() { return std::getenv("ENGINE_TEST_FULL") != nullptr; }

void check_values(Inputs kind, const SessionOptions& options) {
  for_each_row([&](const OpCase& row) {
    check_row(row, [&] {
      const BuiltCase built(row, kind);
      const Results results = built.run(built.outputs, options);
      return std::vector<Tensor>(results.begin(), results.end());
    });
  });
}

// Of a random weighting of the outputs. The CPU's are checked against central differences.
void check_gradients(const OpCase& row, const SessionOptions& options) {
  if (row.error != nullptr || row.derivatives == Derivatives::not_smooth) return;
  if (!internal::op_registry().get(row.op).is_differentiable()) return;
  const BuiltCase built(row, Inputs::fed);
  const Scope scope = built.graph.as_default();
  const Results values = built.run(built.outputs);
  Operands ys, weights, xs;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!is_floating(values[i].dtype())) continue;
    ys.emplace_back(built.outputs[i]);
    weights.emplace_back(random_tensor(values[i].dtype(), values[i].shape(), i, 0.5, 1.5));
  }
  for (const Value& input : built.inputs) {
    if (is_floating(input.dtype())) xs.emplace_back(input);
  }
  if (ys.empty() || xs.empty()) return;
  const std::vector<Value> slopes = gradients(ys, xs, {.grad_ys = weights, .missing = MissingGradient::zeros});
  const Results expected = built.run(slopes), computed = built.run(slopes, options);
  for (size_t i = 0; i < slopes.size(); ++i) CHECK(difference(computed[i], expected[i]) == "");
}

TEST_CASE("Ops give their values on the GPU", "[table]") { check_values(Inputs::fed, kUnfused); }

TEST_CASE("Ops give their values on the GPU when their shapes are unknown until the run", "[table]") {
  const Messages fallbacks;
  check_values(Inputs::dynamic_path, kUnfused);
}

TEST_CASE("Ops have the same gradients on the GPU as on the CPU", "[table]") {
  const Messages fallbacks;
  for_each_row([](const OpCase& row) { check_gradients(row, kUnfused); });
}

TEST_CASE("Ops give their values and gradients in fused chains on the GPU", "[table]") {
  const Messages fallbacks;
  if (is_full_run()) check_values(Inputs::fed, kFused);
  int number = 0;
  for_each_row([&](const OpCase& row) {
    if (is_full_run() || number++ % 20 == 0) check_gradients(row, kFused);
  });
}

}  // namespace
}  // namespace engine::test
