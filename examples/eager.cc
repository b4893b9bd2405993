// Eager mode: fits a small network to a sine wave with no graph or session, then asks it for its own slope.
#include <engine/engine.h>

#include <iostream>

using namespace engine;

int main() {
  enable_eager_execution();
  set_random_seed(1);
  const layers::Sequential model({layers::Dense(32, {.activation = tanh}), layers::Dense(1)});
  const train::Adam optimizer(0.01);

  for (int step = 0; step <= 1000; ++step) {
    const Value x = random_uniform({64, 1}, {.minval = -3, .maxval = 3});
    const GradientTape tape;
    const Value loss = losses::mean_squared_error(sin(x), model(x));
    optimizer.minimize(loss);
    if (step % 200 == 0) std::cout << "step " << step << ": loss " << loss << '\n';
  }

  // The slope of the sine at 0 is 1.
  const Value x = zeros({1, 1});
  GradientTape tape;
  const Value slope = tape.gradient(model(x), {x})[0];
  std::cout << "slope=" << eval(slope).item<float>() << '\n';
}
