// Writes the logs that are most likely to upset TensorBoard, for tensorboard_test.py. Usage: awkward_logs FOLDER
#include <engine/inputs.h>
#include <engine/summary.h>

#include <cmath>
#include <iostream>

using namespace engine;
using summary::Writer;

void odd_values(const Writer& log) {
  int step = 0;
  for (const double value : {0.0, double{NAN}, -1e300, 0.5}) log.scalar("scalar", value, step++);
  log.scalar("integer", Tensor(int64_t{7}), 0);
  log.scalar("bad \xff tag", 1, 0);
  log.histogram("empty", Tensor(float32, {0}), 0);
  log.histogram("only_nan", {NAN, INFINITY}, 0);
  log.histogram("constant", {2, 2, 2}, 0);
  log.histogram("mixed", {1.0f, NAN, 3.0f, -INFINITY}, 0, {.buckets = 2});
  log.text("literal", "# a *b* <script>c</script> &amp; `d`\n\n\t[e](f) </pre> \xff", 0);
  log.text("table", Tensor(std::vector<std::string>{"*a*", "b|c"}, {1, 2}), 0);
  log.image("none", Tensor(uint8, {0, 2, 2, 3}), 0);
  log.pr_curve("no_examples", Tensor(boolean, {0}), Tensor(float32, {0}), 0);
  log.hparams({{"rate", 0.1f}, {"limit", INFINITY}, {"na\xffme", "\xff"}});
  log.embedding("a \"b\"", {{0.0f}, {0.0f}});
  log.embedding("a \"b\"", {{1.0f}, {2.0f}}, {.labels = std::vector<std::string>{"", "x\ty\nz"}});
  try {
    log.histogram("scalar", {1}, 9);
  } catch (const Error&) {
    log.scalar("refused", 1, 0);
  }
}

// The first attempt logs -1 past its last checkpoint, and the second starts there with another graph.
void resume(const std::string& folder) {
  {
    const Writer log(folder);
    log.graph(program([] { constant(1, {.name = "first"}); }));
    for (int step = 0; step < 10; ++step) log.scalar("loss", step < 6 ? step : -1, step);
  }
  const Writer log(folder, {.resume_from = 6});
  log.graph(program([] { constant(1, {.name = "second"}); }));
  for (int step = 6; step < 9; ++step) log.scalar("loss", step, step);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::string root = argv[1];
  odd_values(Writer(root + "/odd"));
  resume(root + "/resumed");

  // Each line of input makes two writers in one folder log a step, while TensorBoard watches.
  const Writer early(root + "/shared", {.max_queue = 0}), late(root + "/shared", {.max_queue = 0});
  std::cout << "ready" << std::endl;
  int step = 0;
  for (std::string line; std::getline(std::cin, line); ++step) {
    early.scalar("early", step, step);
    late.scalar("late", step, step);
  }
}
