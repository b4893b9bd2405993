// sample draws each class as often as its options say.
#include "engine/sampling.h"

#include <cmath>

#include "engine/array.h"
#include "engine/math.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

constexpr int kDraws = 4000;

std::vector<int64_t> draws(const Tensor& logits, nn::SampleOptions options) {
  options.seed = 5;
  return eval(nn::sample(broadcast_to(logits, {kDraws, logits.size()}), options)).to_vector<int64_t>();
}

void check_shares(const Tensor& logits, const nn::SampleOptions& options, const std::vector<double>& weights) {
  std::vector<double> counts(weights.size());
  for (const int64_t drawn : draws(logits, options)) ++counts.at(drawn);
  double total = 0;
  for (const double weight : weights) total += weight;
  for (size_t i = 0; i < weights.size(); ++i) {
    const double share = weights[i] / total;
    CHECK(std::abs(counts[i] - kDraws * share) <= 4 * std::sqrt(kDraws * share * (1 - share)));
  }
}

TEST_CASE_METHOD(Eagerly, "Temperature, top-k and top-p apply in that order") {
  const Tensor logits = eval(log(parse_tensor("[2 4 1 3]")));
  check_shares(logits, {}, {2, 4, 1, 3});
  check_shares(logits, {.temperature = 0.5}, {4, 16, 1, 9});
  check_shares(logits, {.temperature = 0}, {0, 1, 0, 0});
  check_shares(logits, {.temperature = 1e-37}, {0, 1, 0, 0});
  check_shares(logits, {.top_k = 3}, {2, 4, 0, 3});
  check_shares(logits, {.top_k = INT64_MAX}, {2, 4, 1, 3});
  check_shares(logits, {.top_p = 0.75}, {2, 4, 0, 3});
  check_shares(logits, {.top_p = 1e-9}, {0, 1, 0, 0});
  check_shares(logits, {.top_k = 3, .top_p = 0.75}, {0, 4, 0, 3});
  check_shares(logits, {.temperature = 0.5, .top_p = 0.75}, {0, 16, 0, 9});
  check_shares(parse_tensor("float16 [1 0 1]"), {.top_k = 1}, {1, 0, 1});
  check_shares(parse_tensor("float64 [nan 0 -inf 0]"), {.top_k = 3, .top_p = 0.9}, {0, 1, 0, 1});
  check_shares(parse_tensor("[0 inf 9]"), {.top_p = 0.9}, {0, 1, 0});
}

TEST_CASE_METHOD(InGraph, "A nucleus may be of any size, and a seed repeats the draws in another session") {
  const Value logits = placeholder(float32, {-1, 4, -1});
  const Value drawn = nn::sample(logits, {.top_p = 0.7999, .seed = 3});
  CHECK(drawn.shape() == Shape{-1, 4});
  for (const int classes : {10, 500}) {
    // Nearly equal, so the nucleus is the first four fifths.
    const Tensor falling = session.run(broadcast_to(cast(range(classes), float32) * -1e-6, {kDraws / 4, 4, classes}));
    const Tensor first = Session().run(drawn, {{logits, falling}});
    CHECK(session.run(reduce_max(first)).item<int>() == classes * 4 / 5 - 1);
    CHECK(difference(Session().run(drawn, {{logits, falling}}), first) == "");
  }
}

TEST_CASE_METHOD(Eagerly, "sample refuses what it cannot draw from") {
  const Tensor logits = parse_tensor("[1 2]");
  CHECK(eval(nn::sample(logits)).shape() == Shape());
  CHECK_FAILS(nn::sample(logits, {.temperature = -1}), "temperature");
  CHECK_FAILS(nn::sample(logits, {.top_k = -1}), "top_k");
  CHECK_FAILS(nn::sample(logits, {.top_p = 0}), "top_p");
  CHECK_FAILS(nn::sample(Tensor{1, 2}), "must be floats");
  CHECK_FAILS(nn::sample(parse_tensor("[nan -inf]"), {.top_p = 0.5}), "no finite logit");
}

}  // namespace
}  // namespace engine::test
