// In eager mode, a setting that is computed from a schedule or a step follows it as in a graph.
#include "engine/array.h"
#include "engine/control_flow.h"
#include "engine/math.h"
#include "engine/optimizers.h"
#include "engine/schedules.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

using namespace train;
using Rate = std::function<Value(const Variable& step)>;

Value halving(const Operand& step) { return exponential_decay(8, step, 1, 0.5); }

// The sum of the rates of four steps.
Tensor distance(const Rate& rate, bool eager) {
  const InGraph here;
  if (eager) enable_eager_execution();
  const Variable w = variable(0.0), step = create_global_step();
  const GradientDescent optimizer(rate(step));
  const auto update = [&] { return optimizer.apply_gradients({{constant(-1.0), w}}, {.global_step = step}); };
  if (eager) {
    for (int i = 0; i < 4; ++i) update();
    return eval(w);
  }
  const Operation built = update();
  here.session.run(global_variables_initializer());
  for (int i = 0; i < 4; ++i) here.session.run(built);
  return here.session.run(w);
}

TEST_CASE("Any expression of a schedule or of the step gives the same rates in eager mode as in a graph") {
  using Step = const Variable&;
  const std::pair<Rate, const char*> cases[] = {
      {[](Step t) { return maximum(halving(t), 3); }, "18"},
      {[](Step t) { return halving(t) * constant(2.0) + halving(t); }, "45"},
      {[](Step t) { return clip_by_value(identity(halving(t)), 2, 5); }, "13"},
      {[](Step t) { return 12 / cast(t + 1, float32); }, "25"},
      {[](Step t) { return where(t < 2, 10.0, halving(t)); }, "23"},
      {[](Step t) { return halving(maximum(t - 1, 0)); }, "22"},
      {[](Step t) { return linear_warmup(halving(t) * constant(2.0), t, 2); }, "22"},
      {[](Step t) { return gather({1.0, 2.0, 3.0, 4.0}, t); }, "10"},
      {[](Step t) { return reduce_min(Operand{halving(t), 3.0}); }, "9"},
      {[](Step t) { return unstack(halving(t) * Operand{1.0, 2.0})[1]; }, "30"},
      {[](Step t) { return halving(t.read()); }, "15"},
      {[](Step t) { return piecewise_constant(t.read(), {0}, {4, 1}); }, "7"},
      {[](Step t) { return pow(0.5F, cast(t.read(), float32)); }, "1.875"},
  };
  for (const auto& [rate, expected] : cases) {
    CHECK(difference(distance(rate, false), expected) == "");
    CHECK(difference(distance(rate, true), expected) == "");
  }
}

TEST_CASE_METHOD(Eagerly, "A setting follows a variable, while other values keep their data") {
  const Variable w = variable(0.0), rate = variable(1.0), step = create_global_step();
  const Value doubled = rate * 2, floored = maximum(halving(step), 3), kept = identity(floored), next = step + 1;
  const GradientDescent optimizer(doubled);
  (void)assign(rate, 5);
  optimizer.apply_gradients({{constant(-1.0), w}}, {.global_step = step});
  CHECK(difference(eval(w), "10") == "");
  CHECK(difference(eval(floored), "4") == "");
  CHECK(difference(eval(doubled), "2") == "");
  CHECK(difference(eval(kept), "8") == "");
  CHECK(difference(eval(next), "int64 1") == "");
}

TEST_CASE_METHOD(Eagerly, "A setting follows an element of a vector, while a read keeps its data") {
  for (const bool trainable : {false, true}) {
    const Variable w = variable(0.0), rates = variable({1.0, 2.0}, "rates", {.trainable = trainable});
    const Value read = rates.read();
    const std::vector<Value> settings = {index(rates, {0}), gather(rates, 0), index(read * 2, {1})};
    (void)assign(rates, {10.0, 50.0});
    for (const Value& rate : settings) GradientDescent(rate).apply_gradients({{constant(-1.0), w}});
    CHECK(difference(eval(w), "120") == "");
    CHECK(difference(eval(read + 0), "[1 2]") == "");
  }
}

TEST_CASE_METHOD(Eagerly, "A value does not keep alive the variable that it was computed from") {
  const Value doubled = variable(1.0, "w") * 2;
  CHECK(variable(0.0, "w").name() == "w");
}

TEST_CASE("A rate that eager mode cannot compute again is refused") {
  const auto branch = [](const Variable& t) {
    return cond(t < 2, [] { return constant(1.0); }, [] { return constant(0.5); }) * 2;
  };
  const auto endless = [](const Variable& t) {
    Value rate = halving(t);
    for (int i = 0; i < 300; ++i) rate = rate + 1;
    return rate;
  };
  CHECK_FAILS(distance(branch, true), "choose with where()");
  CHECK_FAILS(distance(endless, true), "cannot compute it again");
}

TEST_CASE_METHOD(Eagerly, "An eager schedule cannot be a constant rate in a graph") {
  const Value schedule = halving(create_global_step()), scaled = schedule * constant(2.0);
  const InGraph here;
  const Variable w = variable(0.0);
  CHECK_FAILS(GradientDescent(schedule).minimize(w * 1), "build it in the graph");
  CHECK_FAILS(GradientDescent(scaled).minimize(w * 1), "build it in the graph");
}

}  // namespace
}  // namespace engine::test
