// Optimizers train float16 and bfloat16 variables as they do float32 ones.
#include <catch2/generators/catch_generators.hpp>

#include "engine/array.h"
#include "engine/graph_files.h"
#include "engine/layers.h"
#include "engine/linalg.h"
#include "engine/losses.h"
#include "engine/math.h"
#include "engine/optimizers.h"
#include "engine/random.h"
#include "engine/saver.h"
#include "engine/schedules.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

using namespace train;

std::vector<Optimizer> optimizers() {
  return {GradientDescent(0.05),
          Momentum(0.01, 0.9),
          Momentum(0.01, 0.9, {.use_nesterov = true}),
          Adam(0.05),
          AdamW(0.05),
          Adagrad(0.5),
          Adadelta(60),
          RMSProp(0.01),
          RMSProp(0.01, {.centered = true})};
}

TEST_CASE("Every optimizer converges on a 16-bit variable, whole or by rows, in a graph and in eager mode") {
  const DType dtype = GENERATE(float16, bfloat16);
  const bool by_rows = GENERATE(false, true), eager = GENERATE(false, true);
  int position = 0;
  for (const Optimizer& optimizer : optimizers()) {
    CAPTURE(to_string(dtype), by_rows, eager, position++);
    const InGraph here;
    if (eager) enable_eager_execution();
    const Variable w = variable(zeros({3}, dtype));
    const auto step = [&] {
      return optimizer.minimize(reduce_sum(by_rows ? square(gather(w, {0, 2, 0}) - Operand{1.5, -1.0, 1.5})
                                                   : square(w - Operand{1.5, 0.0, -1.0})));
    };
    if (eager) {
      for (int i = 0; i < 250; ++i) {
        const GradientTape tape;
        step();
      }
    } else {
      const Callable run = here.session.compile({.targets = {step()}});
      here.session.run(global_variables_initializer());
      for (int i = 0; i < 250; ++i) run();
    }
    CHECK(difference((eager ? eval(w) : here.session.run(w)).cast(float32), "[1.5 0 -1]", 0.02) == "");
    for (const Variable& slot : optimizer.variables()) CHECK(slot.dtype() == float32);
  }
}

TEST_CASE("Adam fits a 16-bit layer, with a schedule and clipped gradients") {
  const DType dtype = GENERATE(float16, bfloat16);
  const InGraph here;
  set_random_seed(1);
  const Value x = constant(random_tensor(dtype, {64, 2}, 1)), y = matmul(x, {{2}, {-3}}) + 1;
  const Value loss = losses::mean_squared_error(y, layers::Dense(1)(x));
  const Variable step = create_global_step();
  const Adam adam(linear_warmup(0.01, step, 10));
  std::vector<GradientAndVariable> pairs = adam.compute_gradients(loss);
  for (GradientAndVariable& pair : pairs) pair.gradient = clip_by_norm(pair.gradient, 1);
  const Callable run = here.session.compile({.targets = {adam.apply_gradients(pairs, {.global_step = step})}});
  here.session.run(global_variables_initializer());
  for (int i = 0; i < 1000; ++i) run();
  CHECK(here.session.run(loss).item<double>() < 1e-3);
}

TEST_CASE("Steps and weight decay that are too small for 16 bits add up as in float32") {
  const DType narrow = GENERATE(float16, bfloat16);
  const auto trained = [](DType dtype, size_t position) {
    const InGraph here;
    const Variable w = variable(fill({2}, Tensor(64).cast(dtype)));
    const Optimizer optimizer = position < optimizers().size() ? optimizers()[position] : AdamW(1e-3, {1});
    const Value slope = constant({0.125, 0.0}, {.dtype = dtype});
    const Callable run = here.session.compile({.targets = {optimizer.apply_gradients({{slope, w}})}});
    here.session.run(global_variables_initializer());
    for (int i = 0; i < 50; ++i) run();
    return here.session.run(w);
  };
  for (size_t position = 0; position <= optimizers().size(); ++position) {
    CAPTURE(to_string(narrow), position);
    CHECK(difference(trained(narrow, position), trained(float32, position).cast(narrow), 0) == "");
  }
}

TEST_CASE_METHOD(InGraph, "An assignment to a 16-bit variable outdates its master copy") {
  const Variable w = variable(1000, "w", {.dtype = bfloat16});
  const Operation step = GradientDescent(1).minimize(w * 1);
  session.run(global_variables_initializer());
  session.run(step);
  session.run(assign(w, 5));
  session.run(step);
  CHECK(difference(session.run(w), "bfloat16 4", 0) == "");
}

TEST_CASE_METHOD(InGraph, "The optimizer op of an imported 16-bit graph computes in float32") {
  const Variable w = variable(1, "w", {.dtype = float16}), sum = variable(0, "sum", {.dtype = float16});
  const Operation step =
      add_operation({"ResourceApplyAdagrad", {w.handle(), sum.handle(), 0.5, 1e-4}, {{"T", float16}}});
  session.run(global_variables_initializer());
  session.run(step);
  CHECK(difference(session.run(w), "float16 0.5") == "");
}

TEST_CASE_METHOD(InGraph, "A schedule with a 16-bit rate counts beyond the range of that type") {
  const Value rate = exponential_decay(constant(8, {.dtype = float16}), 200000, 100000, 0.5);
  CHECK(difference(session.run(rate), "float16 2") == "");
}

TEST_CASE_METHOD(InGraph, "Centered RMSProp stays finite on a steady gradient") {
  const Variable w = variable(zeros({64}));
  const Operation step = RMSProp(1e-6, {.centered = true}).apply_gradients({{linspace(0.1, 7.0, 64), w}});
  session.run(global_variables_initializer());
  for (int i = 0; i < 300; ++i) session.run(step);
  CHECK(session.run(reduce_all(is_finite(w))).item<bool>());
}

// Release 0.1 saved this after `w = variable({1, 2})` in bfloat16 took one step of Momentum(0.25, 0.5) on its sum, and
// `random_uniform({1}, {.seed = 1})` was drawn once.
constexpr const char* kOldCheckpoint = "test/train/bfloat16_slots.ckpt";

TEST_CASE_METHOD(InGraph, "Training resumes from a checkpoint of release 0.1 with 16-bit slots") {
  const Variable w = variable({1, 2}, "w", {.dtype = bfloat16});
  const Operation step = Momentum(0.25, 0.5).minimize(reduce_sum(w));
  const Value noise = random_uniform({1}, {.seed = 1});
  const Session unbroken;
  unbroken.run(noise);
  Saver().restore(session, kOldCheckpoint);
  session.run(step);
  CHECK(difference(session.run(w), "bfloat16 [0.375 1.375]", 0) == "");
  CHECK(difference(session.run(noise), unbroken.run(noise), 0) == "");
}

TEST_CASE_METHOD(InGraph, "So it does in a graph file") {
  const Operation step = Momentum(0.25, 0.5).minimize(reduce_sum(variable({1, 2}, "w", {.dtype = bfloat16})));
  const Graph read = import_graph_def(as_graph_def(graph), {.checkpoint = kOldCheckpoint});
  const Scope scope = read.as_default();
  const Session loaded(read);
  loaded.run(global_variables_initializer());
  loaded.run(read.operation(step.name()).value_or(Operation()));
  CHECK(difference(loaded.run(read.value("w/read")), "bfloat16 [0.375 1.375]", 0) == "");
}

TEST_CASE_METHOD(Eagerly, "So it does in eager mode, before or after the slots are made") {
  const Variable w = variable({1, 2}, "w", {.dtype = bfloat16});
  const Momentum optimizer(0.25, 0.5);
  for (int round = 0; round < 2; ++round) {
    Saver().restore(kOldCheckpoint);
    const GradientTape tape;
    optimizer.minimize(reduce_sum(w));
    CHECK(difference(eval(w), "bfloat16 [0.375 1.375]", 0) == "");
  }
}

}  // namespace
}  // namespace engine::test
