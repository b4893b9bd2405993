// Defines an op of its own, with a shape rule, a kernel and a gradient, and trains through it.
#include <engine/engine.h>

#include <cmath>
#include <iostream>

using namespace engine;

// The Huber loss: a square near zero, and a straight line beyond `delta`, so that outliers pull less.
void register_huber() {
  register_op({
      .signature = "Huber(error: float32) -> (loss: float32)",
      .attrs = {{"delta", 1.0F}},
      .shape = [](const OpContext& op) -> std::vector<Shape> {
        if (op.attr("delta").as<float>() <= 0) throw Error(ErrorCode::invalid_argument, "delta must be positive");
        return {op.input_shape(0)};
      },
      .kernel =
          [](const KernelContext& op) {
            const float delta = op.attr("delta").as<float>();
            const auto errors = op.input(0).values<float>();
            const auto losses = op.output().values<float>();
            for (size_t i = 0; i < errors.size(); ++i) {
              const float size = std::abs(errors[i]);
              losses[i] = size <= delta ? size * size / 2 : delta * (size - delta / 2);
            }
          },
      // Built from ordinary ops, so it can be differentiated again.
      .gradient = [](const GradientArguments& op) -> std::vector<Value> {
        const float delta = op.operation.attr("delta")->as<float>();
        return {op.grads[0] * clip_by_value(op.inputs[0], -delta, delta)};
      },
  });
}

Value huber(const Operand& error, float delta) {
  return add_operation({.type = "Huber", .inputs = {error}, .attrs = {{"delta", delta}}}).output();
}

int main() {
  register_huber();

  // The outlier would drag a mean to 22. It moves this estimate from 2.5 to 3.
  const Value samples = constant({1.0, 2.0, 3.0, 4.0, 100.0});
  const Variable centre = variable(0.0F, "centre");
  const Operation descend = train::GradientDescent(0.5).minimize(reduce_mean(huber(samples - centre, 2)));

  const Session session;
  session.run(global_variables_initializer());
  for (int step = 0; step < 100; ++step) session.run(descend);
  std::cout << "centre=" << session.run(centre).item<float>() << '\n';
}
