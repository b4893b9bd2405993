// What metrics make of NaN, infinities and ties.
#include "engine/metrics.h"

#include "engine/math.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

using namespace metrics;

float share(const Value& metric) { return eval(metric).item<float>(); }

TEST_CASE_METHOD(Eagerly, "An example with a NaN among its logits is wrong") {
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    const Tensor logits = parse_tensor("[[nan nan] [nan 1] [1 nan] [1 0]]").cast(dtype);
    for (const Tensor& labels : {parse_tensor("int32 [0 0 0 0]"), parse_tensor("[[0 1] [0 1] [0 1] [1 0]]")}) {
      CHECK(share(accuracy(labels, logits)) == 0.25);
      CHECK(share(top_k_accuracy(labels, logits, 2)) == 0.25);
    }
    CHECK(share(binary_accuracy({0, 1, 0, 1}, parse_tensor("[nan nan -1 1]").cast(dtype))) == 0.5);
  }
}

TEST_CASE_METHOD(Eagerly, "So is one whose label names no class") {
  const Tensor logits = parse_tensor("[[1 0] [1 0] [1 0] [1 0]]");
  for (const char* labels : {"[nan -1 2 0]", "[[nan nan] [0 0] [1 nan] [1 0]]"}) {
    CHECK(share(accuracy(parse_tensor(labels), logits)) == 0.25);
    CHECK(share(top_k_accuracy(parse_tensor(labels), logits, 5)) == 0.25);
  }
  CHECK(share(binary_accuracy(parse_tensor("[nan 0]"), {-1.0, -1.0})) == 0.5);
}

TEST_CASE_METHOD(Eagerly, "Equal logits score no better than chance, and a masked class spoils nothing") {
  for (int k = 1; k <= 4; ++k) {
    CHECK(share(top_k_accuracy({0, 1, 2, 3}, Tensor(float32, {4, 4}), k)) == 0.25 * k);
  }
  const Tensor masked = parse_tensor("[[-inf 2 1] [inf 0 -inf]]");
  CHECK(share(accuracy({1, 0}, masked)) == 1);
  CHECK(share(top_k_accuracy({2, 2}, masked, 2)) == 0.5);
  CHECK(share(top_k_accuracy({1}, parse_tensor("float64 [[1 1.000000000001]]"), 1)) == 1);
}

TEST_CASE_METHOD(InGraph, "The top one is the accuracy, for any rank and with many ties") {
  const Value labels = placeholder(int32, {-1, -1}), logits = placeholder(int32, {-1, -1, -1});
  const Callable both = session.compile(
      {.feeds = {labels, logits}, .fetches = {accuracy(labels, logits), top_k_accuracy(labels, logits, 1)}});
  for (uint32_t seed = 0; seed < 10; ++seed) {
    const Results results = both(random_tensor(float32, {4, 8}, seed, 0, 5).cast(int32),
                                 random_tensor(float32, {4, 8, 5}, seed + 10, 0, 3).cast(int32));
    CHECK(results[0].item<float>() == results[1].item<float>());
  }
}

}  // namespace
}  // namespace engine::test
