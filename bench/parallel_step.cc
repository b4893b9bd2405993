// Times the training step of the cnn workload on one thread. Usage: parallel_step alone|together [BUCKET_BYTES]
#include <engine/engine.h>

#include <algorithm>
#include <chrono>
#include <iostream>

using namespace engine;

int main(int argc, char** argv) {
  using namespace layers;
  constexpr int kBatch = 64, kRounds = 7, kStepsPerRound = 20;
  const Conv2DOptions same_size = {.padding = nn::Padding::same, .activation = nn::relu};
  const Sequential model({Conv2D(32, {3}, same_size), MaxPool(), Conv2D(64, {3}, same_size), MaxPool(), Flatten(),
                          Dense(128, {.activation = nn::relu}), Dense(10)});
  const Value images = placeholder(float32, {kBatch, 28, 28, 1}), labels = placeholder(int32, {kBatch});
  const Value loss = losses::sparse_softmax_cross_entropy(labels, model(images));

  train::Optimizer optimizer = train::Momentum(1e-4, 0.9);
  if (argc > 1 && std::string_view(argv[1]) == "together") {
    distributed::DataParallelOptions options;
    if (argc > 2) options.bucket_bytes = std::stoll(argv[2]);
    optimizer = distributed::DataParallel(optimizer, options);
  }
  const Operation descend = optimizer.minimize(loss);

  const Session session({.threads = 1});
  session.run(global_variables_initializer());
  const Tensor pixels = session.run(random_uniform(images.shape())), classes = session.run(range(kBatch) % 10);
  const Callable step = session.compile({.feeds = {images, labels}, .targets = {descend}});
  std::vector<double> seconds;
  for (int round = 0; round <= kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kStepsPerRound; ++i) step(pixels, classes);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (round > 0) seconds.push_back(elapsed.count() / kStepsPerRound);  // The first one compiles.
  }
  std::ranges::sort(seconds);
  std::cout << std::to_string(seconds[kRounds / 2]) + '\n';
}
