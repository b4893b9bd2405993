// Optimizers follow their formulas step for step, on dense and on sparse gradients.
#include "engine/optimizers.h"

#include <cmath>

#include "engine/array.h"
#include "engine/gradients.h"
#include "engine/math.h"
#include "engine/schedules.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

using namespace train;

// A formula on one number: it gives the step to subtract, and keeps its own slots.
using Formula = std::function<double(double value, double gradient)>;

struct Reference {
  const char* name;
  Optimizer optimizer;
  Formula formula;
  bool moves_every_row = false;
};

Formula adam_formula(double weight_decay) {
  return [weight_decay, m = 0.0, v = 0.0, t = 0](double value, double g) mutable {
    m = 0.9 * m + 0.1 * g;
    v = 0.999 * v + 0.001 * g * g;
    ++t;
    return 0.1 * (weight_decay * value +
                  std::sqrt(1 - std::pow(0.999, t)) / (1 - std::pow(0.9, t)) * m / (std::sqrt(v) + 1e-8));
  };
}

Formula adagrad_formula(double sum) {
  return [sum](double, double g) mutable { return 0.1 * g / std::sqrt(sum += g * g); };
}

Formula adadelta_formula(double rho) {
  return [rho, power = 0.0, travel = 0.0](double, double g) mutable {
    power = rho * power + (1 - rho) * g * g;
    const double step = std::sqrt((travel + 1e-8) / (power + 1e-8)) * g;
    travel = rho * travel + (1 - rho) * step * step;
    return 0.1 * step;
  };
}

Formula rms_prop_formula(bool centered) {
  return [centered, power = 1.0, mean = 0.0, velocity = 0.0](double, double g) mutable {
    power = 0.9 * power + 0.1 * g * g;
    if (centered) mean = 0.9 * mean + 0.1 * g;
    return velocity = 0.5 * velocity + 0.1 * g / std::sqrt(power - mean * mean + 1e-10);
  };
}

std::vector<Reference> references() {
  return {
      {"GradientDescent", GradientDescent(0.1), [](double, double g) { return 0.1 * g; }},
      {"Momentum", Momentum(0.1, 0.9), [v = 0.0](double, double g) mutable { return 0.1 * (v = 0.9 * v + g); }},
      {"Nesterov", Momentum(0.1, 0.9, {.use_nesterov = true}),
       [v = 0.0](double, double g) mutable { return 0.1 * (g + 0.9 * (v = 0.9 * v + g)); }},
      {"Adam", Adam(0.1), adam_formula(0), true},
      {"AdamW", AdamW(0.1, {.weight_decay = 0.5}), adam_formula(0.5), true},
      {"Adagrad", Adagrad(0.1), adagrad_formula(0.1)},
      {"Adagrad from 2", Adagrad(0.1, {.initial_accumulator_value = 2}), adagrad_formula(2)},
      {"Adadelta", Adadelta(0.1), adadelta_formula(0.95)},
      {"forgetful Adadelta", Adadelta(0.1, {.rho = 0.5}), adadelta_formula(0.5)},
      {"RMSProp", RMSProp(0.1, {.momentum = 0.5}), rms_prop_formula(false)},
      {"centered RMSProp", RMSProp(0.1, {.momentum = 0.5, .centered = true}), rms_prop_formula(true)},
  };
}

TEST_CASE("Each optimizer follows its formula") {
  for (Reference& reference : references()) {
    const InGraph here;
    const Variable x = variable(Tensor(2.0));
    const Operation step = reference.optimizer.minimize(x * x * x);
    here.session.run(global_variables_initializer());
    double expected = 2;
    for (int i = 0; i < 5; ++i) {
      here.session.run(step);
      expected -= reference.formula(expected, 3 * expected * expected);
      INFO(reference.name << ", step " << i);
      CHECK(difference(here.session.run(x), Tensor(expected), 1e-12) == "");
    }
  }
}

TEST_CASE("An embedding update touches only the gathered rows, and sums repeated ones") {
  for (const Reference& reference : references()) {
    const InGraph here;
    std::vector<double> expected = {1, 2, 3};
    std::vector<Formula> formulas(3, reference.formula);
    const Variable table = variable(Tensor(expected, {3, 1}));
    const Value ids = placeholder(int32, {-1});
    const Operation step =
        reference.optimizer.minimize(reduce_sum(square(gather(table, ids))) + reduce_sum(square(gather(table, 2))));
    here.session.run(global_variables_initializer());
    for (const std::vector<int>& batch : {std::vector{0, 0, 2}, {1}, {0}}) {
      here.session.run(step, {{ids, batch}});
      for (int row = 0; row < 3; ++row) {
        const auto uses = static_cast<double>(std::count(batch.begin(), batch.end(), row) + (row == 2));
        if (uses > 0 || reference.moves_every_row)
          expected[row] -= formulas[row](expected[row], uses * 2 * expected[row]);
      }
      INFO(reference.name);
      CHECK(difference(here.session.run(table), Tensor(expected, {3, 1}), 1e-12) == "");
    }
  }
}

TEST_CASE_METHOD(InGraph, "Gradients can be changed between compute_gradients and apply_gradients") {
  const Variable x = variable(10.0F), unused = variable(1.0F), counter = create_global_step();
  const Momentum optimizer(1, 0.5);
  std::vector<GradientAndVariable> pairs = optimizer.compute_gradients(square(x));
  REQUIRE(pairs.size() == 2);
  CHECK_FALSE(pairs[1].gradient.has_value());
  pairs[0].gradient = clip_by_value(pairs[0].gradient, -1, 1);
  const Operation step = optimizer.apply_gradients(pairs, {.global_step = counter});
  session.run(global_variables_initializer());
  session.run(step);
  session.run(step);
  CHECK(session.run(x).item<float>() == 7.5);
  CHECK(session.run(counter).item<int>() == 2);
  CHECK(session.run(*optimizer.get_slot(x, "momentum")).item<float>() == 1.5);
  CHECK_FALSE(optimizer.get_slot(unused, "momentum"));
  CHECK(trainable_variables().size() == 2);
}

TEST_CASE("An embedding's gradient stays sparse when it is clipped by a norm") {
  for (const bool globally : {false, true}) {
    const InGraph here;
    const Variable table = variable(zeros({4}));
    const Value ids = placeholder(int32, {-1}), slopes = placeholder(float32, {-1});
    const Value grad = gradients(gather(table, ids) * slopes, {table})[0];
    const Value clipped = globally ? clip_by_global_norm({grad}, 2.5).values[0] : clip_by_norm(grad, 2.5);
    const Callable step = here.session.compile(
        {.feeds = {ids, slopes}, .targets = {Momentum(1, 0.5).apply_gradients({{clipped, table}})}});
    here.session.run(global_variables_initializer());
    step(Tensor{1, 2, 1}, Tensor{1.0F, 4.0F, 2.0F});  // The norm is 5, of the summed rows.
    step(Tensor{0}, Tensor{1.0F});                    // Momentum would carry rows 1 and 2 on, if it saw them.
    CHECK(difference(here.session.run(table), "[-1 -1.5 -2 0]") == "");
    CHECK(difference(here.session.run(global_norm({unsorted_segment_sum({3.0, 7.0, 4.0}, {0, -1, 8}, 9)})), "5") == "");
  }
}

TEST_CASE_METHOD(InGraph, "Training that can do nothing is an error") {
  const GradientDescent optimizer(0.1);
  CHECK_FAILS(optimizer.minimize(constant(1.0)), "there are no variables to train");
  const Variable x = variable({1.0, 2.0}, "x");
  CHECK_FAILS(optimizer.minimize(constant(1.0)), "no gradient reaches any variable, such as 'x'");
  CHECK_FAILS(optimizer.apply_gradients({{constant(1.0), x}}), "but its gradient is float32 []");
  CHECK_FAILS(Adam(0.1, {.beta1 = 1}), "beta1 must be");
}

TEST_CASE_METHOD(InGraph, "The global step is int64, untrainable, and created once") {
  CHECK_FALSE(get_global_step());
  const Scope inner = name_scope("inner");
  const Variable step = create_global_step();
  CHECK(step.dtype() == int64);
  CHECK(step.name() == "global_step");
  CHECK_FALSE(step.trainable());
  CHECK(get_or_create_global_step().same_as(step));
  CHECK_FAILS(create_global_step(), "has a global step already");
}

TEST_CASE_METHOD(InGraph, "Schedules give their rates") {
  const Value step = placeholder(int64, {});
  const auto rates = [&](const Value& schedule) {
    std::vector<float> found;
    for (const int64_t at : {0, 5, 10, 20}) found.push_back(session.run(schedule, {{step, at}}).item<float>());
    return Tensor(found);
  };
  CHECK(difference(rates(exponential_decay(8, step, 10, 0.25)), "[8 4 2 0.5]") == "");
  CHECK(difference(rates(exponential_decay(8, step, 10, 0.25, {.staircase = true})), "[8 8 2 0.5]") == "");
  CHECK(difference(rates(cosine_decay(8, step, 10, {.alpha = 0.25})), "[8 5 2 2]") == "");
  CHECK(difference(rates(piecewise_constant(step, {5, 15}, {3, 2, 1})), "[3 3 2 1]") == "");
  CHECK(difference(rates(linear_warmup(8, step, 8)), "[1 6 8 8]") == "");
  CHECK_FAILS(exponential_decay(8, step, 0, 0.5), "must be positive");
  CHECK_FAILS(piecewise_constant(step, {5}, {1}), "need 2 values");
}

}  // namespace
}  // namespace engine::test
