// vectorized_map of every row of the op table, and of its gradient, agrees with running the row on each example.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <optional>
#include <string_view>

#include "engine/array.h"
#include "engine/derivatives.h"
#include "engine/eager.h"
#include "engine/graph/build.h"
#include "engine/graph/graph_data.h"
#include "engine/inputs.h"
#include "engine/math.h"
#include "test/ops/harness.h"

namespace engine::test {
namespace {

using Values = std::vector<Value>;

constexpr int kExamples = 3;

// Floats shrink a little, which keeps them in most domains.
Value variation(const Value& x, int example) { return is_floating(x.dtype()) ? x * (1 - 0.0625 * example) : x; }

Values floats_of(Values values) {
  std::erase_if(values, [](const Value& value) { return !is_floating(value.dtype()); });
  return values;
}

// The gradients of a sum in which no two results weigh the same.
Values weighted_gradients(const Values& results, const Values& inputs) {
  const Values ys = floats_of(results), xs = floats_of(inputs);
  if (ys.empty() || xs.empty()) return {};
  Operands weights;
  for (const Value& y : ys)
    weights.emplace_back(cast(reshape(cos(cast(range(size(y)), float32)), shape(y)), y.dtype()));
  return gradients(ys, xs, {.grad_ys = weights, .missing = MissingGradient::zeros});
}

// Rows with state, or that fail on other inputs, have nothing to compare with.
bool is_pure(const OpCase& row) {
  if (row.error != nullptr || row.inputs.empty() || row.outputs.empty()) return false;
  // The first needs inputs that fit each other, the second holds its node's name, and the third has no gradient in a
  // loop.
  for (const std::string_view op : {"AttentionGrad", "TensorSummary", "TensorArrayGradV3"}) {
    if (op == row.op) return false;
  }
  const BuiltCase built(row, Inputs::fed);
  return std::ranges::all_of(internal::Access::data(built.graph).nodes(),
                             [](const internal::Node* node) { return node->effect == internal::Effect::none; });
}

// The inputs that vary: each float alone, all floats, and all inputs.
std::vector<std::vector<int>> choices(const OpCase& row) {
  std::vector<std::vector<int>> all(2);
  for (int i = 0; i < std::ssize(row.inputs); ++i) {
    all[0].push_back(i);
    if (!is_floating(row.inputs[i].dtype())) continue;
    all[1].push_back(i);
    if (i < 3) all.push_back({i});
  }
  std::erase(all, std::vector<int>());
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

enum class Mode { known_shapes, unknown_shapes, eager };

void check_mapped(const OpCase& row, const std::vector<int>& chosen, Mode mode) {
  const Graph graph;
  const Scope scope = graph.as_default();
  if (mode == Mode::eager) enable_eager_execution();
  std::vector<Feed> feeds;
  Values inputs, elems;
  for (const Tensor& tensor : row.inputs) {
    if (mode == Mode::eager || !is_floating(tensor.dtype())) {
      inputs.push_back(constant(tensor));
      continue;
    }
    inputs.push_back(
        placeholder(tensor.dtype(), mode == Mode::known_shapes ? tensor.shape() : Shape::unknown(tensor.rank())));
    feeds.push_back({inputs.back(), tensor});
  }
  const auto run = [&](const Values& values) {
    std::vector<Tensor> tensors;
    if (mode == Mode::eager) {
      for (const Value& value : values) tensors.push_back(eval(value));
      return tensors;
    }
    for (const Tensor& tensor : Session(graph).run({.feeds = feeds, .fetches = values})) tensors.push_back(tensor);
    return tensors;
  };
  const bool is_smooth = row.derivatives != Derivatives::not_smooth;
  const auto fn = [&](const Values& rows) {
    Values given = inputs;
    for (size_t k = 0; k < chosen.size(); ++k) given[chosen[k]] = rows[k];
    for (Value& each : given) each = identity(each);
    Values results = build_outputs(row, given);
    for (const Value& gradient : is_smooth ? weighted_gradients(results, given) : Values()) results.push_back(gradient);
    return results;
  };
  // The gradient of the batched ops, beside the batch of the gradient's ops.
  const auto with_gradients = [&](Values results) {
    const Values outputs(results.begin(), results.begin() + std::ssize(row.outputs));
    for (const Value& gradient : is_smooth ? weighted_gradients(outputs, elems) : Values()) results.push_back(gradient);
    return results;
  };

  std::optional<GradientTape> tape;
  if (mode == Mode::eager) tape.emplace();
  std::vector<Tensor> expected;
  try {
    for (const int i : chosen) {
      Values examples;
      for (int example = 0; example < kExamples; ++example) examples.push_back(variation(inputs[i], example));
      elems.push_back(stack(examples));
    }
    std::vector<Values> each;
    for (int example = 0; example < kExamples; ++example) {
      Values rows;
      for (const Value& tensor : elems) rows.push_back(gather(tensor, example));
      each.push_back(fn(rows));
    }
    Values stacked;
    for (size_t i = 0; i < each[0].size(); ++i) stacked.push_back(stack({each[0][i], each[1][i], each[2][i]}));
    expected = run(with_gradients(stacked));
  } catch (const Error&) {
    return;  // The other examples are outside the op's domain, or have results of other shapes.
  }
  const std::vector<Tensor> got = run(with_gradients(vectorized_map(fn, elems)));
  REQUIRE(got.size() == expected.size());
  for (size_t i = 0; i < got.size(); ++i) {
    INFO("result " << i << " with " << chosen.size() << " mapped inputs from " << chosen[0]);
    CHECK(difference(got[i], expected[i], got[i].dtype() == float32 ? 1e-4 : -1) == "");
  }
}

void check_rows(Mode mode) {
  for_each_row([&](const OpCase& row) {
    if (!is_pure(row)) return;
    for (const std::vector<int>& chosen : choices(row)) check_mapped(row, chosen, mode);
  });
}

TEST_CASE("A batched op gives what it gives for each example") { check_rows(Mode::known_shapes); }

TEST_CASE("Batching is right when shapes are unknown") { check_rows(Mode::unknown_shapes); }

TEST_CASE("Batching is right in eager mode") { check_rows(Mode::eager); }

}  // namespace
}  // namespace engine::test
