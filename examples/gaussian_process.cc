// Fits a Gaussian process to noisy samples of a curve, by gradients through a Cholesky factor, and logs the fit.
// usage: gaussian_process [LOGDIR]
#include <engine/engine.h>

#include <iostream>

using namespace engine;

namespace {

Value curve(const Value& x) { return sin(x) + 0.5 * sin(3 * x); }

// Its logarithm is trained, which keeps it positive.
Value positive(const char* name) { return exp(variable(Tensor(0.0), name)); }

}  // namespace

int main(int argc, char** argv) {
  constexpr int kSamples = 200, kSteps = 150, kPlaces = 101;
  const std::string folder = argc > 1 ? argv[1] : "logs/gaussian_process";
  const Value x = stateless_random_uniform({kSamples, 1}, {1, 1}, {.maxval = 10, .dtype = float64});
  const Value y = curve(x) + stateless_random_normal({kSamples, 1}, {1, 2}, {.stddev = 0.2, .dtype = float64});

  const Value length = positive("length"), amplitude = positive("amplitude"), noise = positive("noise");
  const auto covariance = [&](const Value& a, const Value& b) {
    return square(amplitude) * exp(-0.5 * square((a - transpose(b)) / length));
  };
  const Value factor = linalg::cholesky(covariance(x, x) + square(noise) * eye(kSamples, {.dtype = float64}));
  const Value whitened = linalg::triangular_solve(factor, y);
  // The negative logarithm of the marginal likelihood, less a constant.
  const Value loss = 0.5 * reduce_sum(square(whitened)) + reduce_sum(log(matrix_diag_part(factor)));
  summary::scalar("fit/loss", loss);
  summary::scalar("fit/length", length);
  summary::scalar("fit/noise", noise);
  const Operation descend = train::Adam(0.05).minimize(loss);

  const Value places = expand_dims(linspace(Tensor(0.0), Tensor(10.0), kPlaces), 1);
  const Value weights = linalg::triangular_solve(factor, covariance(x, places));
  const Value mean = matmul(weights, whitened, {.transpose_a = true});
  const Value spread = 2 * sqrt(square(amplitude) - expand_dims(reduce_sum(square(weights), 0), 1));

  try {
    const Session session;
    session.run(global_variables_initializer());
    const summary::Writer log(folder + "/fit");
    log.graph(get_default_graph());
    const Callable step = session.compile({.fetches = {summary::merge_all()}, .targets = {descend}});
    for (int i = 0; i < kSteps; ++i) log.write(step()[0], i);

    // TensorBoard draws the runs of one tag in one chart. Here the step stands for ten times x.
    for (const auto& [run, values] : {std::pair("truth", curve(places)), std::pair("mean", mean),
                                      std::pair("low", mean - spread), std::pair("high", mean + spread)}) {
      const summary::Writer line(folder + '/' + run);
      int64_t place = 0;
      for (const double value : session.run(values).values<double>()) line.scalar("curve", value, place++);
    }
    std::cout << "noise=" << session.run(noise) << " length=" << session.run(length)
              << " error=" << session.run(sqrt(reduce_mean(square(mean - curve(places))))) << '\n';
  } catch (const Error& error) {
    std::cerr << "gaussian_process: " << error.what() << '\n';
    return 1;
  }
}
