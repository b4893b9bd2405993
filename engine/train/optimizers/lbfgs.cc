// L-BFGS, after Nocedal and Wright's Numerical Optimization: algorithms 7.4 (two loops), 3.5 and 3.6 (line search).
// Its own arithmetic is in float64, whatever the variables' types.
#include "engine/lbfgs.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <numeric>
#include <optional>

#include "engine/eager.h"
#include "engine/ops/array/dimensions.h"

namespace engine {

using namespace internal;

namespace {

using Vector = std::vector<double>;

// The usual constants of the Wolfe conditions for a quasi-Newton method.
constexpr double kSufficientDecrease = 1e-4, kCurvature = 0.9;
constexpr int kMostTrials = 60;

double dot(const Vector& a, const Vector& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

Vector plus_scaled(Vector a, double scale, const Vector& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] += scale * b[i];
  return a;
}

double largest_magnitude(const Vector& v) {
  return std::accumulate(v.begin(), v.end(), 0.0, [](double most, double x) { return std::max(most, std::abs(x)); });
}

Vector flatten(std::span<const Tensor> tensors) {
  Vector all;
  for (const Tensor& tensor : tensors) {
    const Vector part = tensor.to_vector<double>();
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

struct Problem {
  std::vector<Tensor> start;
  std::function<void(const std::vector<Tensor>&)> write;
  std::function<std::vector<Tensor>()> loss_and_gradients;
};

struct Point {
  Vector x, gradient;
  double loss = 0;
  double step = 0, slope = 0;  // Along the line that is being searched.

  bool is_finite() const { return std::isfinite(loss) && std::isfinite(dot(gradient, gradient)); }
};

// The minimum of the cubic through two points and their slopes, or the middle if that is not well inside.
double interpolate(const Point& a, const Point& b) {
  const double d1 = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.step - b.step);
  const double d2 = std::copysign(std::sqrt(d1 * d1 - a.slope * b.slope), b.step - a.step);
  const double from_b = (b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2);
  return b.step - (b.step - a.step) * (std::isfinite(from_b) ? std::clamp(from_b, 0.1, 0.9) : 0.5);
}

class Lbfgs {
 public:
  Lbfgs(Problem problem, const LbfgsOptions& options) : problem_(std::move(problem)), options_(options) {}

  LbfgsResult run() {
    here_ = evaluate(flatten(problem_.start));
    check_call(here_.is_finite(), "L-BFGS cannot start where the loss ({}) or its gradient is not finite", here_.loss);
    try {
      result_.stop = iterate();
    } catch (...) {
      write(here_.x);
      throw;
    }
    write(here_.x);
    result_.converged = result_.stop == LbfgsStop::small_gradient || result_.stop == LbfgsStop::small_change;
    result_.loss = here_.loss;
    result_.gradient_norm = largest_magnitude(here_.gradient);
    return result_;
  }

 private:
  struct Pair {
    Vector step, change;  // Of the position and of the gradient.
    double curvature;
  };

  LbfgsStop iterate() {
    for (bool has_stalled = false;;) {
      if (largest_magnitude(here_.gradient) <= options_.gradient_tolerance) return LbfgsStop::small_gradient;
      if (has_stalled) return LbfgsStop::small_change;
      if (result_.iterations >= options_.max_iterations) return LbfgsStop::max_iterations;
      const double noise = std::max(options_.loss_tolerance, epsilon_) * std::abs(here_.loss);
      const Vector line = direction();
      std::optional<Point> next = search(line);
      if (!next) {
        if (pairs_.empty()) return LbfgsStop::line_search_failed;
        // A decrease that the loss's rounding would hide cannot be found. A sum has a few units of that.
        if (-dot(here_.gradient, line) <= 16 * noise) return LbfgsStop::small_change;
        pairs_.clear();
        continue;
      }
      remember(*next);
      has_stalled = here_.loss - next->loss <= noise;
      here_ = *std::move(next);
      ++result_.iterations;
      if (!options_.on_iteration) continue;
      write(here_.x);
      options_.on_iteration(result_.iterations, here_.loss);
    }
  }

  void remember(const Point& next) {
    Pair pair = {plus_scaled(next.x, -1, here_.x), plus_scaled(next.gradient, -1, here_.gradient), 0};
    pair.curvature = dot(pair.step, pair.change);
    // Only positive curvature keeps the estimate positive definite.
    if (pair.curvature <= 1e-10 * std::sqrt(dot(pair.step, pair.step) * dot(pair.change, pair.change))) return;
    pairs_.push_back(std::move(pair));
    if (std::ssize(pairs_) > options_.history) pairs_.pop_front();
  }

  // Without a history, the steepest descent of length 1.
  Vector direction() const {
    Vector q = plus_scaled(Vector(here_.x.size()), -1, here_.gradient), alphas(pairs_.size());
    for (size_t i = pairs_.size(); i-- > 0;) {
      alphas[i] = dot(pairs_[i].step, q) / pairs_[i].curvature;
      q = plus_scaled(std::move(q), -alphas[i], pairs_[i].change);
    }
    const double scale = pairs_.empty() ? 1 / std::sqrt(dot(q, q))
                                        : pairs_.back().curvature / dot(pairs_.back().change, pairs_.back().change);
    for (double& element : q) element *= scale;
    for (size_t i = 0; i < pairs_.size(); ++i) {
      const double beta = dot(pairs_[i].change, q) / pairs_[i].curvature;
      q = plus_scaled(std::move(q), alphas[i] - beta, pairs_[i].step);
    }
    return q;
  }

  // `low` is the best point so far. Once there is a `high`, a point that meets the conditions lies between the two.
  std::optional<Point> search(const Vector& line) {
    const double slope = dot(here_.gradient, line);
    if (!(slope < 0)) return std::nullopt;
    Point low = here_;
    low.step = 0;
    low.slope = slope;
    std::optional<Point> high;
    double step = 1;
    for (int trials = 0; trials < kMostTrials; ++trials) {
      Point trial = evaluate(plus_scaled(here_.x, step, line));
      trial.step = step;
      trial.slope = dot(trial.gradient, line);
      if (trial.x == low.x) {
        if (high) break;  // The variables' type has nothing in between.
      } else if (!trial.is_finite() || trial.loss > here_.loss + kSufficientDecrease * step * slope ||
                 trial.loss >= low.loss) {
        high = std::move(trial);
      } else if (std::abs(trial.slope) <= -kCurvature * slope) {
        return trial;
      } else {
        if (trial.slope * (high ? high->step - low.step : 1) >= 0) high = std::move(low);
        low = std::move(trial);
      }
      step = high ? interpolate(low, *high) : 4 * step;
    }
    return low.step > 0 ? std::optional(std::move(low)) : std::nullopt;
  }

  // Gives `x` as the variables hold it, rounded to their types.
  Vector write(const Vector& x) const {
    std::vector<Tensor> values;
    auto next = x.begin();
    for (const Tensor& like : problem_.start) {
      values.push_back(Tensor(Vector(next, next + like.size()), like.shape()).cast(like.dtype()));
      next += like.size();
    }
    problem_.write(values);
    return flatten(values);
  }

  Point evaluate(const Vector& x) {
    Point point;
    point.x = write(x);
    const std::vector<Tensor> results = problem_.loss_and_gradients();
    check_call(results[0].size() == 1, "the loss must be one number, but has shape {}", results[0].shape());
    point.loss = results[0].to_vector<double>()[0];
    point.gradient = flatten(std::span(results).subspan(1));
    if (results[0].dtype() != float64) epsilon_ = std::numeric_limits<float>::epsilon();
    ++result_.evaluations;
    return point;
  }

  const Problem problem_;
  const LbfgsOptions& options_;
  double epsilon_ = std::numeric_limits<double>::epsilon();
  Point here_;
  std::deque<Pair> pairs_;
  LbfgsResult result_;
};

Values checked(const std::vector<Variable>& variables, const LbfgsOptions& options) {
  check_call(!variables.empty(), "L-BFGS needs at least one variable");
  check_call(options.history > 0, "the history must be at least 1, not {}", options.history);
  check_call(options.max_iterations >= 0 && options.gradient_tolerance >= 0 && options.loss_tolerance >= 0,
             "max_iterations and the tolerances cannot be negative");
  for (auto each = variables.begin(); each != variables.end(); ++each) {
    check_call(is_floating(each->dtype()), "the variable '{}' has type {}, not a floating-point one", each->name(),
               each->dtype());
    const auto is_same = [&](const Variable& other) { return other.handle().same_as(each->handle()); };
    check_call(std::none_of(variables.begin(), each, is_same), "the variable '{}' is listed twice", each->name());
  }
  return {variables.begin(), variables.end()};
}

}  // namespace

LbfgsResult minimize_lbfgs(const Session& session, const Value& loss, const std::vector<Variable>& variables,
                           const std::vector<Feed>& feeds, const LbfgsOptions& options) {
  const Values xs = checked(variables, options);
  const Scope scope = scope_of(loss, "lbfgs");
  Values fetches = gradients(loss, xs), slots;
  fetches.insert(fetches.begin(), loss);
  std::vector<Operation> writes;
  for (const Variable& each : variables) {
    // With a default, the graph gains no input that a file's reader would ask for.
    slots.push_back(placeholder_with_default(each, each.shape()));
    writes.emplace_back(assign(each, slots.back()));
  }
  const Callable write = session.compile({.feeds = slots, .targets = writes});
  const auto run = [&](const Values& values, const std::vector<Feed>& fed) {
    const Results results = session.run({.feeds = fed, .fetches = values});
    return std::vector<Tensor>(results.begin(), results.end());
  };
  const Problem problem = {.start = run(xs, {}),
                           .write = [&](const std::vector<Tensor>& values) { write.run(values); },
                           .loss_and_gradients = [&] { return run(fetches, feeds); }};
  return Lbfgs(problem, options).run();
}

LbfgsResult minimize_lbfgs(const std::function<Value()>& loss, const std::vector<Variable>& variables,
                           const LbfgsOptions& options) {
  const Values xs = checked(variables, options);
  check_call(executing_eagerly(), "in a graph, minimize_lbfgs takes a session and the loss as a Value");
  Problem problem;
  for (const Value& x : xs) problem.start.push_back(eval(x));
  problem.write = [&](const std::vector<Tensor>& values) {
    for (size_t i = 0; i < values.size(); ++i) (void)assign(variables[i], values[i]);
  };
  problem.loss_and_gradients = [&] {
    GradientTape tape;
    const Value value = loss();
    std::vector<Tensor> results = {eval(value)};
    for (const Value& gradient : tape.gradient(value, xs)) results.push_back(eval(gradient));
    return results;
  };
  return Lbfgs(std::move(problem), options).run();
}

}  // namespace engine
