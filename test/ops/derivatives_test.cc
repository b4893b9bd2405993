// The first and second derivatives of every row of the op table agree with central differences.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "engine/gradients.h"
#include "engine/ops/support.h"
#include "engine/variables.h"
#include "test/ops/harness.h"

namespace engine::test {
namespace {

// Of a larger input, this many evenly spaced elements are nudged.
constexpr int64_t kMostProbes = 24;

// The derivatives, for each floating-point input, of a random weighting of some values.
class Derivative {
 public:
  Derivative(const BuiltCase& built, const std::vector<Value>& values, uint32_t seed) : built_(built) {
    for (const Value& value : values) {
      if (is_floating(value.dtype())) values_.push_back(value);
    }
    const Scope scope = built.graph.as_default();
    Operands grad_ys, xs;
    for (const Tensor& result : built.run(values_)) {
      weights_.push_back(random_tensor(result.dtype(), result.shape(), ++seed, 0.5, 1.5));
      grad_ys.emplace_back(weights_.back());
    }
    for (size_t i = 0; i < built.inputs.size(); ++i) {
      if (!is_floating(built.data[i].dtype())) continue;
      positions_.push_back(i);
      xs.emplace_back(built.inputs[i]);
    }
    if (values_.empty() || xs.empty()) return;
    symbolic_ = gradients(values_, xs, {.grad_ys = grad_ys, .missing = MissingGradient::zeros});
  }

  const std::vector<Value>& symbolic() const { return symbolic_; }

  void check(double step, double tolerance) const {
    if (symbolic_.empty()) return;
    const Results claimed = built_.run(symbolic_);
    for (size_t k = 0; k < positions_.size(); ++k) {
      const Tensor& input = built_.data[positions_[k]];
      INFO("with respect to input " << positions_[k]);
      CHECK(claimed[k].shape() == input.shape());
      if (claimed[k].shape() != input.shape()) continue;
      const Tensor exact = claimed[k].cast(float64);
      Tensor estimate = exact.clone();
      for (int64_t i = 0; i < input.size(); i += 1 + input.size() / kMostProbes) {
        estimate.values<double>()[i] = (nudged(positions_[k], i, step) - nudged(positions_[k], i, -step)) / (2 * step);
      }
      CHECK(difference(exact, estimate, tolerance) == "");
    }
  }

 private:
  // The weighted sum, with one element of one input moved.
  double nudged(size_t input, int64_t element, double step) const {
    std::vector<Feed> feeds = built_.feeds;
    Tensor moved = built_.data[input].cast(float64).clone();
    moved.values<double>()[element] += step;
    feeds[input].tensor = moved.cast(built_.data[input].dtype());
    session_.run(initializer_, feeds);
    const Results results = session_.run({.feeds = feeds, .fetches = values_});
    double sum = 0;
    for (size_t i = 0; i < results.size(); ++i) {
      const std::vector<double> numbers = results[i].to_vector<double>(), weights = weights_[i].to_vector<double>();
      for (size_t j = 0; j < numbers.size(); ++j) sum += numbers[j] * weights.at(j);
    }
    return sum;
  }

  Operation make_initializer() const {
    const Scope scope = built_.graph.as_default();
    return global_variables_initializer();
  }

  const BuiltCase& built_;
  const Session session_{built_.graph};
  const Operation initializer_ = make_initializer();
  std::vector<Value> values_, symbolic_;
  std::vector<Tensor> weights_;
  std::vector<size_t> positions_;
};

void check_derivatives(const OpCase& row, Inputs kind) {
  if (row.error != nullptr || row.derivatives == Derivatives::not_smooth) return;
  if (!internal::op_registry().get(row.op).is_differentiable()) return;
  const bool wide = row.derivatives == Derivatives::in_float64;
  std::vector<Tensor> data;
  for (const Tensor& input : row.inputs)
    data.push_back(is_floating(input.dtype()) ? input.cast(wide ? float64 : float32) : input);
  const BuiltCase built(row, kind, data);
  const double step = wide ? 0x1p-20 : 0x1p-7, tolerance = wide ? 1e-5 : 1e-2;

  const Derivative first(built, built.outputs, 100);
  INFO("first derivative");
  first.check(step, tolerance);
  INFO("and its derivative");
  Derivative(built, first.symbolic(), 200).check(step, tolerance);
}

TEST_CASE("First and second derivatives agree with central differences") {
  for_each_row([](const OpCase& row) { check_derivatives(row, Inputs::fed); });
}

TEST_CASE("Derivatives are right when shapes are unknown while they are built") {
  for_each_row([](const OpCase& row) { check_derivatives(row, Inputs::fed_any_size); });
}

}  // namespace
}  // namespace engine::test
