// Fits a line to five points, in a project of its own. With a folder as its argument, it logs there for TensorBoard.
#include <engine/engine.h>

#include <iostream>

using namespace engine;

int main(int argc, char** argv) try {
  const std::vector<float> xs = {-2, -1, 0, 1, 2}, ys = {-5, -2, 1, 4, 7};

  const Value x = placeholder(float32, {-1}, "x"), y = placeholder(float32, {-1}, "y");
  const Variable weight = variable(0.0F, "weight"), bias = variable(0.0F, "bias");
  const Value cost = reduce_mean(square(weight * x + bias - y));
  const Operation descend = train::GradientDescent(0.1).minimize(cost);

  std::optional<summary::Writer> log;
  if (argc > 1) log.emplace(argv[1]);

  const Session session;
  session.run(global_variables_initializer());
  const Callable step = session.compile({.feeds = {x, y}, .fetches = {cost}, .targets = {descend}});
  for (int epoch = 0; epoch < 100; ++epoch) {
    const Results results = step(xs, ys);
    if (log) log->scalar("cost", results[0], epoch);
  }
  std::cout << "weight=" << session.run(weight).item<float>() << " bias=" << session.run(bias).item<float>() << '\n';
} catch (const Error& error) {
  std::cerr << "standalone: " << error.what() << '\n';
  return 1;
}
