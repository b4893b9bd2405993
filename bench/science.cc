// Computes a scientific loss with its gradients again and again, and prints the loss and the best time in seconds.
// usage: science JOB
#include <engine/engine.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>

#include "bench/workload_values.h"

using namespace engine;

namespace {

// Variables, so that nothing is folded away.
Value data(const Shape& shape, int64_t salt, DType dtype = float32) {
  return variable(cast(bench::real_noise(shape, salt, 1), dtype));
}

Value gaussian_process() {
  const Value x = data({500, 1}, 1, float64), y = data({500, 1}, 2, float64), scales = exp(data({3}, 3, float64));
  const Value covariance = index(scales, {0}) * exp(-square((x - transpose(x)) / index(scales, {1})));
  const Value factor = linalg::cholesky(covariance + index(scales, {2}) * eye(500, {.dtype = float64}));
  return 0.5 * reduce_sum(y * linalg::cholesky_solve(factor, y)) + reduce_sum(log(matrix_diag_part(factor)));
}

Value solve() {
  return reduce_sum(square(matrix_solve(data({1000, 1000}, 1) + 100 * eye(1000), data({1000, 1000}, 2))));
}

Value spectrum() { return reduce_mean(square(abs(spectral::rfft(data({16, 8192}, 1))) - 1)); }

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, Value (*)()> jobs = {
      {"gaussian_process", gaussian_process}, {"solve", solve}, {"spectrum", spectrum}};
  if (argc != 2 || !jobs.contains(argv[1])) return 2;
  const Value loss = jobs.at(argv[1])();
  const std::vector<Variable> variables = trainable_variables();
  CallableSpec spec = {.fetches = {loss}};
  for (const Value& grad : gradients(loss, std::vector<Value>(variables.begin(), variables.end()))) {
    spec.fetches.emplace_back(grad);
  }
  const Session session;
  session.run(global_variables_initializer());
  const Callable step = session.compile(spec);
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int round = 0; round < 10; ++round) {
    const auto start = std::chrono::steady_clock::now();
    step();
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  std::cout << step()[0] << ' ' << best.count() << '\n';
}
