// What the seeded comparisons of kernels with plain loops share.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <random>
#include <vector>

#include "engine/inputs.h"
#include "engine/session.h"
#include "test/support/tensors.h"

namespace engine::test {

// A graph of its own, seeded choices, and fed inputs, which the compiler cannot fold.
class RandomCase {
 public:
  explicit RandomCase(uint32_t seed) : random_(seed), dtype_(seed % 3 == 0 ? float64 : float32) {}

  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }
  int64_t one_of(const std::vector<int64_t>& choices) { return choices[between(0, std::ssize(choices) - 1)]; }
  bool coin() { return between(0, 1) == 1; }

  struct Input {
    Value value;
    std::vector<double> elements;
  };

  // Small whole numbers, whose sums of products are exact in any order.
  Input input(const Shape& shape) {
    const Tensor data = random_tensor(float32, shape, random_(), -4, 4).cast(int32).cast(dtype_);
    const Value value = placeholder(dtype_, shape);
    feeds_.push_back({value, data});
    return {value, data.to_vector<double>()};
  }

  // On every instruction set, alone and split among threads.
  void check(const Value& value, const std::vector<double>& expected, double tolerance = 0) {
    const Tensor wanted = Tensor(expected, value.shape()).cast(dtype_);
    for (const std::string& set : list_instruction_sets()) {
      for (const int threads : {1, static_cast<int>(between(2, 6))}) {
        INFO(value << " on " << set << " with " << threads << " threads");
        const Session session(graph_, {.threads = threads, .instruction_set = set});
        CHECK(difference(session.run(value, feeds_), wanted, tolerance) == "");
      }
    }
  }

 private:
  std::mt19937 random_;
  DType dtype_;
  Graph graph_;
  Scope scope_ = graph_.as_default();
  std::vector<Feed> feeds_;
};

}  // namespace engine::test
