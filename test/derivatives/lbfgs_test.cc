// L-BFGS finds known minima, and says when it has not.
#include "engine/engine.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

Value rosenbrock(const Value& x, const Value& y) { return square(1 - x) + 100 * square(y - x * x); }

TEST_CASE_METHOD(InGraph, "L-BFGS follows Rosenbrock's valley in a few dozen steps") {
  const Variable x = variable(-1.2, "x", {.dtype = float64}), y = variable(1.0, "y", {.dtype = float64});
  session.run(global_variables_initializer());
  const LbfgsResult cut = minimize_lbfgs(session, rosenbrock(x, y), {x, y}, {}, {.max_iterations = 3});
  CHECK(!cut.converged);
  CHECK(cut.stop == LbfgsStop::max_iterations);
  CHECK(session.run(rosenbrock(x, y)).item<double>() == cut.loss);

  const LbfgsResult result = minimize_lbfgs(session, rosenbrock(x, y), {x, y});
  CHECK(result.stop == LbfgsStop::small_gradient);
  CHECK(result.evaluations < 70);
  CHECK(difference(session.run(stack({x, y})), "float64 [1 1]", 1e-5) == "");
  CHECK_FAILS(minimize_lbfgs(session, x * x, {x, x}), "listed twice");
  CHECK_FAILS(minimize_lbfgs(session, log(-x), {x}), "not finite");
}

TEST_CASE_METHOD(InGraph, "L-BFGS converges on fed least squares in float32") {
  const Value a = placeholder(float32, {-1, 6}), b = constant(random_tensor(float32, {40, 1}, 2, -50, 50));
  const Variable w = variable(zeros({6, 1}));
  const std::vector<Feed> feeds = {{a, random_tensor(float32, {40, 6}, 1)}};
  session.run(global_variables_initializer());
  CHECK(minimize_lbfgs(session, reduce_sum(square(matmul(a, w) - b)), {w}, feeds).converged);
  const Value exact = matrix_solve(matmul(a, a, {.transpose_a = true}), matmul(a, b, {.transpose_a = true}));
  CHECK(difference(session.run(w), session.run(exact, feeds), 1e-2) == "");
}

TEST_CASE_METHOD(Eagerly, "L-BFGS steps back from a NaN, and reports a wrong gradient") {
  const Variable x = variable(0.5, "x", {.dtype = float64});
  CHECK(minimize_lbfgs([&] { return 100 * x - log(x); }, {x}).converged);
  CHECK(difference(eval(x), "float64 0.01", 1e-6) == "");
  const Tensor before = eval(x);
  const LbfgsResult result = minimize_lbfgs([&] { return stop_gradient(2 * x) - x; }, {x});
  CHECK(result.stop == LbfgsStop::line_search_failed);
  CHECK(difference(eval(x), before) == "");
}

}  // namespace
}  // namespace engine::test
