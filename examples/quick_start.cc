// The README's program: fits a line, and logs the cost for TensorBoard and the terminal.
#include <engine/engine.h>

#include <iostream>

using namespace engine;

int main() {
  Value x = placeholder(float32, {-1}, "x"), y = placeholder(float32, {-1}, "y");
  Variable weight = variable(0.0f, "weight"), bias = variable(0.0f, "bias");
  Value cost = reduce_mean(square(weight * x + bias - y));
  summary::scalar("cost", cost);
  Operation descend = train::GradientDescent(0.05).minimize(cost);

  Session session;
  session.run(global_variables_initializer());
  summary::Writer log("logs/line", {.console = {"summaries"}});
  Callable step = session.compile({.feeds = {x, y}, .fetches = {summary::merge_all()}, .targets = {descend}});
  std::vector<float> xs = {1, 2, 3}, ys = {3, 5, 7};
  for (int epoch = 0; epoch < 2000; ++epoch) log.write(step(xs, ys)[0], epoch);
  std::cout << session.run(weight) << " x + " << session.run(bias) << '\n';
}
