// Every row of the op table gives the same values and gradients in eager mode as in a graph.
#include "engine/eager.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "engine/graph/builtins.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/infer.h"
#include "engine/ops/control/legacy.h"
#include "engine/ops/support.h"
#include "test/ops/harness.h"

namespace engine::test {
namespace {

using internal::Access;

// Eager mode has no feeds, reference variables, function calls or TensorFlow 1 control flow; it has data, resources and
// C++ instead.
bool needs_a_graph(const OpCase& row) {
  const Graph graph;
  error_of([&] {
    const Scope scope = graph.as_default();
    std::vector<Value> inputs;
    for (const Tensor& input : row.inputs) inputs.push_back(constant(input));
    build_outputs(row, inputs);
  });
  const std::vector<internal::Node*> nodes = Access::data(graph).nodes();
  return std::any_of(nodes.begin(), nodes.end(), [](const internal::Node* node) {
    return node->type == "Placeholder" || node->type == "PlaceholderV2" || node->type.ends_with("PartitionedCall") ||
           internal::is_legacy_control_flow(*node) ||
           std::any_of(node->outputs.begin(), node->outputs.end(), [](const auto& output) { return output.is_ref; });
  });
}

// A row, computed under a tape.
struct EagerCase {
  explicit EagerCase(const OpCase& row) {
    internal::kBuiltins.restart_eager_streams();
    for (const Tensor& input : row.inputs) inputs.push_back(constant(input));
    outputs = build_outputs(row, inputs);
  }

  Scope scope = internal::enter({.graph = Access::data(Graph()).shared_from_this(), .eager = true});
  GradientTape tape;
  std::vector<Value> inputs, outputs;
};

// The gradients of a random weighting of the outputs, whose data in a run is `results`.
std::vector<Value> weighted_gradients(const std::vector<Value>& inputs, const std::vector<Value>& outputs,
                                      const Results& results) {
  Operands ys, weights, xs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!is_floating(outputs[i].dtype())) continue;
    ys.emplace_back(outputs[i]);
    weights.emplace_back(random_tensor(results[i].dtype(), results[i].shape(), i));
  }
  for (const Value& input : inputs) {
    if (is_floating(input.dtype())) xs.emplace_back(input);
  }
  if (ys.empty() || xs.empty()) return {};
  return gradients(ys, xs, {.grad_ys = weights, .missing = MissingGradient::zeros});
}

TEST_CASE("Ops give their values in eager mode, the first time and from the cache") {
  for_each_row([](const OpCase& row) {
    if (needs_a_graph(row)) return;
    for (int call = 0; call < 2; ++call) {
      check_row(row, [&] {
        const EagerCase computed(row);
        std::vector<Tensor> results;
        for (const Value& output : computed.outputs) results.push_back(eval(output));
        return results;
      });
    }
  });
}

TEST_CASE("A tape gives the gradients that a graph does") {
  for_each_row([](const OpCase& row) {
    if (row.error != nullptr || row.derivatives == Derivatives::not_smooth || needs_a_graph(row)) return;
    const BuiltCase built(row, Inputs::fed);
    const Results results = built.run(built.outputs);
    const Results expected = built.run(weighted_gradients(built.inputs, built.outputs, results));
    const EagerCase computed(row);
    const std::vector<Value> taped = weighted_gradients(computed.inputs, computed.outputs, results);
    for (size_t i = 0; i < taped.size(); ++i) CHECK(difference(eval(taped[i]), expected[i]) == "");
  });
}

}  // namespace
}  // namespace engine::test
