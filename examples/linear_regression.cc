// Fits a linear model to a CSV file by gradient descent, and logs the graph and the cost for TensorBoard.
#include <engine/engine.h>

#include <iostream>

#include "examples/regression_input.h"

using namespace engine;

// Columns of numbers with their means taken out and their spreads divided out.
struct Standardized {
  Tensor values;
  std::vector<double> means, spreads;
};

// Gradient descent needs every column on one scale.
Standardized standardize(const Tensor& columns) {
  const Scope scratch = Graph().as_default();
  const Value raw = placeholder(float64);
  const Value mean = reduce_mean(raw, 0), spread = reduce_std(raw, 0);
  const Results results = Session().run({.feeds = {{raw, columns}}, .fetches = {(raw - mean) / spread, mean, spread}});
  return {results[0], results[1].to_vector<double>(), results[2].to_vector<double>()};
}

void fit(const Flags& flags) {
  const Session session({.device = flags.device});
  const Samples samples = load_samples(flags);
  const Standardized features = standardize(samples.features), target = standardize(samples.target);
  const int64_t feature_count = samples.features.shape()[1];

  // Each name scope is one box in TensorBoard. Centred data need no intercept.
  const Value x = placeholder(float64, {-1, feature_count}, "inputs/x");
  const Value y = placeholder(float64, {-1, 1}, "inputs/y");
  const Value momentum = placeholder(float64, {}, "inputs/momentum");
  Variable weights;
  Value prediction, cost;
  {
    const Scope scope = name_scope("model");
    weights = variable(zeros({feature_count, 1}, float64), "weights");
    prediction = matmul(x, weights);
  }
  {
    const Scope scope = name_scope("cost");
    cost = reduce_mean(square(prediction - y));
  }

  // The cost's curvature is at most twice the number of features, so this rate is stable for any data.
  const train::Momentum optimizer(0.25 / static_cast<double>(feature_count), momentum, {.use_nesterov = true});
  const Value gradient = gradients(cost, {weights})[0];
  const Operation descend = optimizer.apply_gradients({{gradient, weights}});
  Value converged, overshot;
  {
    const Scope scope = name_scope("optimizer/");
    converged = reduce_max(abs(gradient)) < 1e-13 * (1 + reduce_max(abs(weights)));
    overshot = reduce_sum(gradient * *optimizer.get_slot(weights, "momentum")) < 0;
  }

  summary::scalar("cost", cost, {.collections = {"normal", "verbose"}});
  summary::histogram("weights", weights, {.collections = {"verbose"}});
  const Value summaries = summary::merge_all({"normal", flags.print});
  session.run(global_variables_initializer());
  const summary::Writer log(summary::new_run_folder(flags.logdir), {.console = {flags.print}});
  log.graph(get_default_graph());

  const Callable step =
      session.compile({.feeds = {x, y, momentum}, .fetches = {summaries, converged, overshot}, .targets = {descend}});
  int64_t epoch = 0;
  bool done = false;
  // Momentum builds up until it carries the weights uphill, and then starts again. That copes with correlated columns.
  for (double streak = 0; !done && epoch < flags.epochs; ++epoch) {
    const Results results = step(features.values, target.values, streak / (streak + 3));
    log.write(results[0], epoch);
    done = results[1].item<bool>();
    streak = results[2].item<bool>() ? 0 : streak + 1;
  }
  log.close();

  // Back to the data's own units.
  std::vector<double> slopes = session.run(weights).to_vector<double>();
  double intercept = target.means[0];
  for (size_t i = 0; i < slopes.size(); ++i) {
    slopes[i] *= target.spreads[0] / features.spreads[i];
    intercept -= slopes[i] * features.means[i];
  }
  std::cout.precision(10);
  std::cout << "term,coefficient\nintercept," << intercept << '\n';
  for (size_t i = 0; i < slopes.size(); ++i) std::cout << data::csv_cell(samples.names[i]) << ',' << slopes[i] << '\n';

  const double unexplained = session.run(cost, {{x, features.values}, {y, target.values}}).item<double>();
  std::cerr << (done ? "Converged after " : "Warning: did not converge in ") << epoch << " epochs"
            << (done ? "" : "; raise --epochs, or leave out features that nearly repeat others") << ".\n"
            << "R² = " << 1 - unexplained << "\nThe log is in " << log.folder() << '\n';
}

int main(int argc, char** argv) {
  try {
    fit(parse_flags(argc, argv));
    if (!std::cout.flush()) throw Error(ErrorCode::unavailable, "the coefficients could not be written");
  } catch (const Error& error) {
    std::cerr << "linear_regression: " << error.what() << '\n';
    return 1;
  }
}
