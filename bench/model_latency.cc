// Loads a model and runs it on one example, for models.py. It prints the milliseconds until the first result, and the
// median of later runs.
#include <engine/engine.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iostream>

using namespace engine;
using Clock = std::chrono::steady_clock;

namespace {

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

Callable load(const std::string& path, const std::string& input, const std::string& output) {
  if (!std::filesystem::is_directory(path))
    return Session(read_file(path)).compile({.feeds = {input}, .fetches = {output}});
  const SavedModel model = load_saved_model(path);
  const Session session(model.graph);
  session.run(model.initializer);
  return session.compile({.feeds = {model.signature().input(input)}, .fetches = {model.signature().output(output)}});
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 6) throw std::invalid_argument("usage: model_latency MODEL INPUT OUTPUT IN.npy OUT.npy");
  const Tensor example = read_npy(argv[4]);
  const Clock::time_point start = Clock::now();
  const Callable predict = load(argv[1], argv[2], argv[3]);
  predict(example);
  const double first = milliseconds_since(start);

  std::vector<double> times(300);
  for (double& time : times) {
    const Clock::time_point before = Clock::now();
    predict(example);
    time = milliseconds_since(before);
  }
  std::ranges::sort(times);
  write_npy(predict(example)[0], argv[5]);
  std::cout << first << ' ' << times[times.size() / 2] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
