// Trains one network on every rank that mpirun starts. The result does not depend on how many there are.
#include <engine/engine.h>

#include <iomanip>
#include <iostream>

#include "examples/training_flags.h"

using namespace engine;

constexpr int64_t kExamples = 3840, kFeatures = 16, kClasses = 4, kGlobalBatch = 120, kStepsPerReport = 100;

// Random points, and the class that a hidden rule gives each. Every rank makes the same ones.
data::Tensors generate_examples() {
  const Graph graph;
  const Scope scope = graph.as_default();
  const Value points = stateless_random_normal({kExamples, kFeatures}, {1, 2});
  const Value scores = matmul(sin(points), stateless_random_normal({kFeatures, kClasses}, {3, 4}));
  const Results results = Session().run({.fetches = {points, argmax(scores, -1)}});
  return {results.begin(), results.end()};
}

void learn(const ParallelFlags& flags) {
  const int ranks = distributed::world_size(), rank = distributed::rank();
  if (kGlobalBatch % ranks != 0) {
    throw Error(ErrorCode::invalid_argument, "the batch of " + std::to_string(kGlobalBatch) +
                                                 " cannot be shared evenly by " + std::to_string(ranks) + " ranks");
  }
  // The first change from a program for one process: each rank takes its share of every batch.
  const data::Tensors examples = generate_examples();
  const data::Dataset shuffled = data::from_tensor_slices(examples).shuffle(kExamples, {.seed = flags.seed}).repeat();
  data::Iterator batches = shuffled.shard(ranks, rank).batch(kGlobalBatch / ranks).iterator();

  set_random_seed(flags.seed);
  const Value points = placeholder(float32, {-1, kFeatures}, "points"), classes = placeholder(int64, {-1}, "classes");
  const layers::Sequential model({layers::Dense(64, {.activation = tanh}), layers::Dense(kClasses)});
  const Value loss = losses::sparse_softmax_cross_entropy(classes, model(points));
  const Variable global_step = train::create_global_step();

  // The second: the optimizer is wrapped.
  const distributed::DataParallel optimizer(train::Momentum(0.05, 0.9));
  const Operation descend = optimizer.minimize(loss, {.global_step = global_step});
  const Value batch_loss = distributed::average(loss);

  const Session session({.device = flags.device});
  const train::Saver saver({.objects = {{"batches", batches}}});
  const bool resumes = train::latest_checkpoint(flags.checkpoints).has_value();
  resumes ? saver.restore(session, flags.checkpoints) : session.run(global_variables_initializer());
  auto step = session.run(global_step).item<int64_t>();
  if (resumes && rank == 0) std::cout << "Resuming from step " << step << ".\n";
  std::optional<summary::Writer> log;
  if (!flags.logdir.empty()) {
    log = summary::Writer(flags.logdir, {.resume_from = resumes ? std::optional(step + 1) : std::nullopt});
  }

  const Callable train_step =
      session.compile({.feeds = {points, classes}, .fetches = {batch_loss}, .targets = {descend}});
  while (step < flags.steps) {
    const auto value = train_step.run(*batches.next())[0].item<double>();
    ++step;
    if (log) log->scalar("loss", value, step);
    if (step % kStepsPerReport != 0 && step != flags.steps) continue;
    if (log) log->flush();
    if (!flags.checkpoints.empty()) saver.save(session, flags.checkpoints);
    if (rank == 0) std::cout << "step " << step << " on " << ranks << " ranks: " << value << std::endl;
  }
  if (rank != 0) return;
  const Tensor final_loss = session.run(loss, {{points, examples[0]}, {classes, examples[1]}});
  std::cout << "loss=" << std::setprecision(9) << final_loss.item<double>() << '\n';
}

int main(int argc, char** argv) {
  try {
    learn(parse_parallel_flags(argc, argv));
  } catch (const std::exception& error) {
    std::cerr << "data_parallel: " + std::string(error.what()) + '\n';  // In one piece, since all ranks may write.
    return 1;
  }
  return std::cout.flush() ? 0 : 1;
}
