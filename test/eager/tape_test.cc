// The gradient tape, and training with it.
#include <thread>

#include "engine/array.h"
#include "engine/graph/build.h"
#include "engine/math.h"
#include "engine/optimizers.h"
#include "engine/schedules.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

using internal::Access;

TEST_CASE_METHOD(Eagerly, "A tape differentiates with respect to values and variables") {
  const Value x = constant(3.0);
  const Variable w = variable(2.0);
  GradientTape tape;
  const Value y = w * w * x;
  (void)assign(w, 100);  // The tape has the value that was read.
  const std::vector<Value> grads = tape.gradient(y, {x, w});
  CHECK(difference(eval(grads[0]), "4") == "");
  CHECK(difference(eval(grads[1]), "12") == "");
  CHECK_FAILS(tape.gradient(y, {x}), ".persistent = true");
}

TEST_CASE_METHOD(Eagerly, "A persistent tape gives several gradients, and does not record them") {
  const Value x = constant(3.0);
  GradientTape tape({.persistent = true});
  const Value y = x * x, z = y * y;
  const Value slope = tape.gradient(y, {x})[0];
  CHECK(difference(eval(slope), "6") == "");
  CHECK(difference(eval(tape.gradient(z, {x})[0]), "108") == "");
  CHECK_FAILS(tape.gradient(slope, {x}), "not connected");
}

TEST_CASE_METHOD(Eagerly, "Nested tapes give higher derivatives") {
  const Variable x = variable(2.0);
  GradientTape outer, middle, inner;
  const Value first = inner.gradient(pow(x, 4), {x})[0];
  const Value second = middle.gradient(first, {x})[0];
  CHECK(difference(eval(first), "32") == "");
  CHECK(difference(eval(second), "48") == "");
  CHECK(difference(eval(outer.gradient(second, {x})[0]), "48") == "");
}

TEST_CASE_METHOD(Eagerly, "Under a tape, gradients() and custom gradients work as in a graph") {
  const Value x = constant(3.0);
  const GradientTape tape;
  CHECK(difference(eval(gradients(gradients(x * x * x, {x})[0], {x})[0]), "18") == "");
  const Value clipped = custom_gradient(
      {x}, x * 100, [](const Value& grad, const auto&, const Value&) { return std::vector{minimum(grad * 100, 1)}; });
  CHECK(difference(eval(gradients(clipped + stop_gradient(x), {x})[0]), "1") == "");
}

TEST_CASE_METHOD(Eagerly, "What no tape holds has no gradient, and the error says so") {
  const Variable w = variable(1.0, "w");
  const Value before = square(w);
  Value during;
  {
    const GradientTape ended;
    during = square(w);
  }
  GradientTape tape({.persistent = true});
  CHECK_FAILS(tape.gradient(before, {w}), "'w:0': it is not connected to 'Square:0' by operations that a GradientTape");
  CHECK_FAILS(tape.gradient(during, {w}), "not connected");
  CHECK(difference(eval(tape.gradient(before, {w}, {.missing = MissingGradient::zeros})[0]), "0") == "");

  std::string elsewhere;
  std::jthread([&] { elsewhere = error_of([&] { tape.gradient(before, {w}); }); }).join();
  CHECK(elsewhere.find("the thread that made it") != std::string::npos);
  disable_eager_execution();
  CHECK_FAILS(GradientTape(), "enable_eager_execution");
}

TEST_CASE_METHOD(Eagerly, "A long chain is differentiated and freed without recursion") {
  const Value x = constant(1.0);
  GradientTape tape;
  Value y = -x;
  const std::weak_ptr<internal::Node> second = Access::output(y).node->weak_from_this();
  for (int i = 0; i < 100'000; ++i) y = -y;
  CHECK_FALSE(second.expired());
  CHECK(difference(eval(tape.gradient(y, {x})[0]), "-1") == "");
  CHECK(second.expired());
}

// Two lookups share the table, and each step reads other rows.
Value embedding_loss(const Variable& table, const Variable& scale, const Value& ids) {
  return reduce_sum(square(gather(table, ids) * scale)) + reduce_sum(gather(table, 3));
}

TEST_CASE("Each optimizer takes the same steps in eager mode as in a graph") {
  using namespace train;
  const std::vector<std::function<Optimizer()>> optimizers = {
      [] { return GradientDescent(0.1); },
      [] { return Momentum(0.1, 0.9); },
      [] { return Adam(0.1); },
      [] { return AdamW(0.1); },
      [] { return Adagrad(0.1); },
      [] { return Adadelta(1.0); },
      [] { return RMSProp(0.1, {.momentum = 0.5, .centered = true}); }};
  const Tensor start = random_tensor(float32, {5, 2}, 1);
  const std::vector<Tensor> batches = {Tensor{0, 1, 1}, Tensor{2, 4, 0}, Tensor{4, 4, 4}};
  for (const auto& make : optimizers) {
    const InGraph built;
    const Variable table = variable(start), scale = variable(0.5);
    const Value ids = placeholder(int32, {3});
    const Operation step = make().minimize(embedding_loss(table, scale, ids));
    built.session.run(global_variables_initializer());
    for (const Tensor& batch : batches) built.session.run(step, {{ids, batch}});

    const Eagerly eagerly;
    const Variable eager_table = variable(start), eager_scale = variable(0.5);
    const Optimizer optimizer = make();
    for (const Tensor& batch : batches) {
      const GradientTape tape;
      optimizer.minimize(embedding_loss(eager_table, eager_scale, constant(batch)));
    }
    CHECK(difference(eval(eager_table), built.session.run(table)) == "");
    CHECK(difference(eval(eager_scale), built.session.run(scale)) == "");
  }
}

TEST_CASE_METHOD(Eagerly, "A schedule that is made once follows the global step, as in a graph") {
  const Variable w = variable(0.0), step = train::create_global_step();
  const Value rate = train::linear_warmup(train::exponential_decay(8, step, 1, 0.5), step, 2);
  const train::GradientDescent optimizer(rate);
  CHECK_FAILS(optimizer.minimize(w * 1), "while a GradientTape exists");
  for (int i = 0; i < 3; ++i) {
    const GradientTape tape;
    optimizer.minimize(w * 1, {.global_step = step});
  }
  CHECK(difference(eval(w), "-10") == "");  // The rates were 4, 4 and 2.
  CHECK(difference(eval(rate), "1") == "");
}

TEST_CASE_METHOD(Eagerly, "An embedding update neither makes the dense gradient nor copies the table") {
  const Variable table = variable(ones({4, 1})), scale = variable(1.0);
  const auto storage = [&] { return Access::output(table.read()).info().value.data(); };
  const void* before = storage();
  GradientTape tape;
  const Value grad = tape.gradient(embedding_loss(table, scale, constant({1, 1})), {table})[0];
  train::Momentum(0.25, 0.9).apply_gradients({{grad, table}});
  CHECK(storage() == before);
  CHECK_FALSE(Access::output(grad).info().value.has_value());
  CHECK(difference(eval(table), "[[1] [0] [1] [0.75]]") == "");
  CHECK(difference(eval(grad), "[[0] [4] [0] [1]]") == "");
}

TEST_CASE_METHOD(Eagerly, "Clipping by a norm does not make an embedding's dense gradient either") {
  const Variable table = variable(zeros({9}));
  GradientTape tape;
  const Value grad = tape.gradient(gather(table, {1, 5, 1}) * Tensor{1.0F, 4.0F, 2.0F}, {table})[0];
  const Value clipped = clip_by_global_norm({grad}, 2.5).values[0];
  train::GradientDescent(1).apply_gradients({{clipped, table}});
  CHECK_FALSE((Access::output(grad).info().value.has_value() || Access::output(clipped).info().value.has_value()));
  CHECK(difference(eval(table), "[0 -1.5 0 0 0 -2 0 0 0]") == "");
}

TEST_CASE_METHOD(Eagerly, "An embedding's gradient can be differentiated again") {
  const Variable table = variable({1.0, 2.0, 3.0});
  GradientTape outer, inner;
  const Value grad = inner.gradient(reduce_sum(pow(gather(table, {2, 2, 0}), 3)), {table})[0];
  CHECK(difference(eval(outer.gradient(grad, {table})[0]), "[6 0 36]") == "");
}

}  // namespace
}  // namespace engine::test
