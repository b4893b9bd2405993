// Trains a small convolutional network with a batch size that changes every step, and with steady ones for comparison.
#include <engine/engine.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

using namespace engine;

namespace {

constexpr int64_t kSide = 28, kLargestBatch = 127;

Value loss_of(const Value& images, const Value& labels) {
  const auto weights = [](const Shape& shape) { return variable(random_normal(shape) * 0.02); };
  Value h = images;
  for (const auto& [inputs, outputs] : {std::pair(1, 32), std::pair(32, 64)}) {
    h = nn::conv2d(h, weights({3, 3, inputs, outputs}), {.padding = nn::Padding::same}) + weights({outputs});
    h = nn::max_pool(nn::relu(h));
  }
  h = nn::relu(matmul(reshape(h, {-1, 3136}), weights({3136, 128})) + weights({128}));
  return reduce_mean(
      nn::sparse_softmax_cross_entropy_with_logits(labels, matmul(h, weights({128, 10})) + weights({10})));
}

}  // namespace

int main() {
  const Value images = placeholder(float32, {-1, kSide, kSide, 1}), labels = placeholder(int32, {-1});
  const Operation descend = train::Momentum(1e-3, 0.9).minimize(loss_of(images, labels));
  const Session session;
  session.run(global_variables_initializer());
  const Callable step = session.compile({.feeds = {images, labels}, .targets = {descend}});
  const Tensor pixels = session.run(random_uniform({kLargestBatch, kSide, kSide, 1}));
  const std::vector<int32_t> classes(kLargestBatch, 3);

  // Every list of sizes has the same mean, and the best of a few passes counts.
  double steady = 0;
  for (const int64_t spread : {0, 16, 63}) {
    std::vector<int64_t> sizes(2 * spread + 1);
    std::iota(sizes.begin(), sizes.end(), 64 - spread);
    std::shuffle(sizes.begin(), sizes.end(), std::mt19937(1));
    double first = 0, best = 1e9;
    for (int pass = 0; pass < 3; ++pass) {
      const auto start = std::chrono::steady_clock::now();
      const size_t steps = std::max<size_t>(sizes.size(), 30);
      for (size_t i = 0; i < steps; ++i) {
        const int64_t size = sizes[i % sizes.size()];
        step(Tensor::wrap(float32, {size, kSide, kSide, 1}, pixels.data()), Tensor::wrap(classes.data(), {size}));
      }
      const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
      best = std::min(best, time.count() / static_cast<double>(steps));
      if (pass == 0) first = best;
    }
    if (spread == 0) steady = best;
    rusage usage = {};
    getrusage(RUSAGE_SELF, &usage);
    std::printf("%3zu sizes: %5.0f us a step, %.2f of steady (first pass %.2f), peak memory %ld MB\n", sizes.size(),
                best, best / steady, first / steady, usage.ru_maxrss / 1024);
  }
}
