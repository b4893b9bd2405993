// Prints the milliseconds that compiling a workload's step and running it once take. Usage: first_step GRAPH.pb
#include <engine/engine.h>

#include <chrono>
#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const engine::Session session(engine::read_file(argv[1]));
  session.run({.targets = {"init"}});
  const auto start = std::chrono::steady_clock::now();
  const engine::Callable step = session.compile({.targets = {"step"}});
  step();
  std::cout << std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() << '\n';
  for (int i = 0; i < 10; ++i) step();  // So that the peak of memory is that of steady training.
}
