// Fits a linear model to a table by gradient descent, and logs the graph and the cost for TensorBoard.
#include <engine/array.h>
#include <engine/inputs.h>
#include <engine/linalg.h>
#include <engine/math.h>
#include <engine/optimizers.h>
#include <engine/session.h>
#include <engine/summary.h>

#include <algorithm>
#include <cmath>
#include <iostream>

#include "examples/regression_report.h"

using namespace engine;

namespace {

// On whitened features the cost's curvature is 2 in every direction, so a step at this rate lands on the minimum.
constexpr double kFullRate = 0.5;

// The rate warms up over 25 epochs, in which the log shows the cost fall and the coefficients settle.
double rate_at(int64_t epoch) { return std::min(0.05 * std::pow(1.1, double(epoch)), kFullRate); }

// Improves the estimate until it has converged, and gives its residuals.
Tensor descend(const Flags& flags, const Session& session, const std::vector<std::string>& terms, Estimate& estimate,
               const summary::Writer& log) {
  // Each name scope is one box in TensorBoard.
  const Value x = placeholder(float64, {-1, std::ssize(terms)}, "inputs/x");
  const Value y = placeholder(float64, {-1, 1}, "inputs/y");
  const Value rate = placeholder(float64, {}, "inputs/learning_rate");
  Variable weights;
  Value prediction, cost;
  {
    const Scope scope = name_scope("model");
    weights = variable(zeros({std::ssize(terms), 1}, float64), "weights");
    prediction = matmul(x, weights);
  }
  {
    const Scope scope = name_scope("cost");
    cost = reduce_mean(square(prediction - y));
  }
  const Operation update = train::GradientDescent(rate).minimize(cost);
  summary::scalar("cost", cost, {.collections = {"normal", "verbose"}});
  const Value summaries = summary::merge_all({"normal"});
  const Operation start = global_variables_initializer();
  session.run(start);
  log.graph(get_default_graph());

  const Callable step = session.compile({.feeds = {x, y, rate}, .fetches = {summaries, cost}, .targets = {update}});
  const Tensor features = estimate.whitened_features();
  Tensor residuals = estimate.residuals();
  std::vector<double> learned;
  for (int64_t epoch = 0; epoch < flags.epochs; ++epoch) {
    const std::vector<double> coefficients = estimate.coefficients(learned);
    for (size_t k = 0; k < terms.size(); ++k) {
      if (!std::isnan(coefficients[k])) log.scalar("coefficients/" + terms[k], coefficients[k], epoch);
    }
    log.histogram("weights", estimate.standardized(coefficients), epoch, {.collections = {"verbose"}});
    const Results results = step(features, residuals, rate_at(epoch));
    log.write(results[0], epoch);
    learned = session.run(weights).to_vector<double>();
    if (rate_at(epoch) < kFullRate) continue;

    // Iterative refinement: the weights move into the estimate, and descent starts again on what that leaves over.
    estimate.correct(learned);
    residuals = estimate.residuals();
    const double negligible = 1e-10 * std::sqrt(results[1].item<double>()) + 1e-2 * estimate.target_resolution();
    if (std::ranges::all_of(learned, [&](double weight) { return std::abs(weight) <= negligible; })) {
      std::vector<double> in_units = residuals.to_vector<double>();
      for (double& residual : in_units) residual *= estimate.target_spread();
      log.histogram("residuals", in_units, epoch);
      std::cerr << "Converged after " << epoch + 1 << " epochs.\n";
      return residuals;
    }
    learned.clear();
    session.run(start);
  }
  throw Error(ErrorCode::failed_precondition, "the fit did not converge in " + std::to_string(flags.epochs) +
                                                  " epochs; raise --epochs. The log is in " + log.folder());
}

void run(const Flags& flags) {
  const Session session({.device = flags.device});
  const Samples samples = load_samples(flags);
  Estimate estimate(samples);
  std::cerr << describe_repeats(samples.design, estimate);

  const summary::Writer log(summary::new_run_folder(flags.logdir), {.console = {flags.print}});
  const Report report(samples.design, estimate, descend(flags, session, samples.design.terms(), estimate, log));
  log.text("fit", report.coefficients(/*with_statistics=*/true), 0);
  log.close();
  std::cout << (samples.new_rows ? report.predictions_csv(*samples.new_rows, flags.statistics)
                                 : report.coefficients_csv(flags.statistics));
  if (!std::cout.flush()) throw Error(ErrorCode::unavailable, "the results could not be written");
  std::cerr << report.summary(flags.statistics) << "The log is in " << log.folder() << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(parse_flags(argc, argv));
  } catch (const std::bad_alloc&) {
    std::cerr << "linear_regression: out of memory; a fit needs 16 bytes for each term of each row\n";
    return 1;
  } catch (const Error& error) {
    std::cerr << "linear_regression: " << error.what() << '\n';
    return 1;
  }
}
