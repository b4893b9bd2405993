// The builders that combine ops or translate options give what they promise, and refuse what they cannot.
#include <algorithm>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>

#include "engine/array.h"
#include "engine/gradients.h"
#include "engine/image.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/nn.h"
#include "test/nn/random_cases.h"

namespace engine::test {
namespace {

using Catch::Matchers::ContainsSubstring;

Value given(const char* text) { return constant(parse_tensor(text)); }

std::string mismatch(const Value& value, const TensorText& expected, double tolerance = -1) {
  return difference(Session(value.graph()).run(value), expected, tolerance);
}

TEST_CASE("einsum takes any number of inputs, and works out an output that is left off") {
  const Value a = given("[[1 2] [3 4]]"), v = given("[1 -1]");
  CHECK(mismatch(einsum("i, ij, jk, k", {v, a, a, v}), "4") == "");
  CHECK(mismatch(einsum("ji", {a}), "[[1 3] [2 4]]") == "");
  CHECK(mismatch(einsum("...j,j,j", {a, v, v}), "[3 7]") == "");
}

TEST_CASE("tensordot pairs the axes in the order given") {
  const Value a = given("[[1 2] [3 4]]"), b = given("[[0 1] [0 0]]");
  CHECK(mismatch(tensordot(a, b, {0, 1}, {0, 1}), "2") == "");
  CHECK(mismatch(tensordot(a, b, {0, 1}, {-1, 0}), "3") == "");
  CHECK(mismatch(tensordot(a, b, {0}, {0}), "[[0 1] [0 2]]") == "");
  CHECK(tensordot(a, b, {}, {}).shape() == Shape{2, 2, 2, 2});
  CHECK_THAT(error_of([&] { tensordot(a, b, {0, 0}, {0, 1}); }), ContainsSubstring("repeat an axis"));
  CHECK_THAT(error_of([&] { tensordot(a, b, {0, 1}, {0, 0}); }), ContainsSubstring("repeat an axis"));
}

TEST_CASE("Softmax works along any axis") {
  CHECK(mismatch(nn::softmax(given("[[0 5] [1.0986123 5]]"), {.axis = 0}), "[[0.25 0.5] [0.75 0.5]]") == "");
  CHECK_THAT(error_of([] { nn::log_softmax(given("[1 2]"), {.axis = 1}); }), ContainsSubstring("out of range"));
}

TEST_CASE("Softmax is right for rows of any length") {
  for (const int64_t classes : {1, 3, 8, 16, 17, 100, 20001}) {
    RandomCase test(classes);
    const auto logits = test.input({3, classes});
    std::vector<double> sums(3), probabilities, logarithms;
    for (int64_t i = 0; i < 3 * classes; ++i) sums[i / classes] += std::exp(logits.elements[i]);
    for (int64_t i = 0; i < 3 * classes; ++i) {
      logarithms.push_back(logits.elements[i] - std::log(sums[i / classes]));
      probabilities.push_back(std::exp(logarithms.back()));
    }
    test.check(nn::softmax(logits.value), probabilities, 1e-6);
    test.check(nn::log_softmax(logits.value), logarithms, 1e-6);
  }
}

TEST_CASE("The cross-entropies take logits of any rank, and labels that fit them") {
  const Value logits = given("(2,1,2) [0 1.0986123 0 1.0986123]");
  const char* losses = "[[1.3862944] [0.2876821]]";
  CHECK(mismatch(nn::softmax_cross_entropy_with_logits(given("(2,1,2) [1 0 0 1]"), logits), losses) == "");
  CHECK(mismatch(nn::sparse_softmax_cross_entropy_with_logits(given("int32 [[0] [1]]"), logits), losses) == "");
  CHECK(mismatch(nn::sparse_softmax_cross_entropy_with_logits(1, given("[0 1.0986123]")), "0.2876821") == "");
  CHECK_THAT(error_of([&] { nn::softmax_cross_entropy_with_logits(given("(2,1,1) [0 1]"), logits); }),
             ContainsSubstring("the labels must have the shape of the logits"));
  CHECK_THAT(error_of([&] { nn::sparse_softmax_cross_entropy_with_logits(given("int32 [[0 1]]"), logits); }),
             ContainsSubstring("less its last axis"));
}

TEST_CASE("The logistic loss survives huge logits, keeps tiny losses, and is smooth at zero") {
  const Value logits = given("[1000 -1000 0]");
  const Value losses = nn::sigmoid_cross_entropy_with_logits({0, 0, 1}, logits);
  const Value slopes = gradients(losses, {logits})[0];
  CHECK(mismatch(losses, "[1000 0 0.6931472]") == "");
  CHECK(mismatch(slopes, "[1 0 -0.5]") == "");
  CHECK(mismatch(gradients(slopes, {logits})[0], "[0 0 0.25]") == "");
  CHECK(mismatch(log(nn::sigmoid_cross_entropy_with_logits(1, given("30"))), "-30") == "");
}

TEST_CASE("The gradient of fused batch normalization is that of its formula, to the second order") {
  const Value x = constant(random_tensor(float64, {2, 3, 2, 4}, 1)), scale = constant(random_tensor(float64, {4}, 2));
  const Value offset = constant(random_tensor(float64, {4}, 3));
  const Value mean = reduce_mean(x, {0, 1, 2}), variance = reduce_mean(square(x - mean), {0, 1, 2});
  const auto derivatives = [&](const Value& y) {
    std::vector<Value> all = gradients(sin(y), {x, scale, offset});
    all.push_back(gradients(square(all[0]), {x})[0]);
    return Session().run({.fetches = all});
  };
  const Results fused = derivatives(nn::fused_batch_norm(x, scale, offset, {.epsilon = 0.25F}).y);
  const Results plain = derivatives(nn::batch_normalization(x, mean, variance, offset, scale, 0.25));
  for (size_t i = 0; i < plain.size(); ++i) CHECK(difference(fused[i], plain[i]) == "");
  CHECK_THAT(error_of([&] { nn::fused_batch_norm(x, scale, offset, {.is_training = false}); }),
             ContainsSubstring("need the options mean and variance"));
}

TEST_CASE("Normalization works without a scale or an offset, and on zeros") {
  CHECK(mismatch(nn::batch_normalization(given("[1 5]"), 3, 4, {}, {}, 0), "[-1 1]") == "");
  CHECK(mismatch(nn::l2_normalize(given("[[3 4] [0 0]]"), 1), "[[0.6 0.8] [0 0]]") == "");
}

TEST_CASE("Dropout zeroes its share, scales the rest, and masks the gradient alike") {
  const Value x = ones({100, 100});
  const Value y = nn::dropout(x, 0.75, {.seed = 1});
  const Results results = Session().run({.fetches = {y, gradients(y, {x})[0]}});
  const std::vector<float> kept = results[0].to_vector<float>();
  CHECK(std::ranges::count(kept, 0) + std::ranges::count(kept, 4) == 10000);
  CHECK(std::abs(std::ranges::count(kept, 0) - 7500) < 200);
  CHECK(difference(results[1], results[0]) == "");

  const Value rows = nn::dropout(x, 0.5, {.noise_shape = {100, 1}, .seed = 1});
  CHECK(mismatch(reduce_max(reduce_max(rows, 1) - reduce_min(rows, 1)), "0") == "");
  CHECK_THAT(error_of([&] { nn::dropout(x, 1); }), ContainsSubstring("must be in [0, 1)"));
}

TEST_CASE("Windows take one size or one for each axis") {
  const Value image = given("(1,2,2,1) [1 2 3 4]"), filter = given("(1,1,1,2) [1 -1]");
  CHECK(mismatch(nn::max_pool(image), "(1,1,1,1) [4]") == "");
  CHECK(mismatch(nn::depthwise_conv2d(image, filter, {.strides = {2, 1}}), "(1,1,2,2) [1 -1 2 -2]") == "");
  CHECK(mismatch(nn::conv2d_transpose(image, given("(1,2,1,1) [1 -1]"), {1, 2, 4, 1}, {.strides = {1, 2}}),
                 "(1,2,4,1) [1 -1 2 -2 3 -3 4 -4]") == "");
  CHECK_THAT(error_of([&] { nn::conv2d(image, filter, {.strides = {1, 2, 2, 1}}); }),
             ContainsSubstring("one for each of the 2 spatial axes"));
  CHECK_THAT(error_of([&] { nn::avg_pool(given("[1 2]")); }), ContainsSubstring("rank 3, 4 or 5"));
}

TEST_CASE("A convolution knows what it can of a partly known shape") {
  const Value y =
      nn::conv2d(placeholder(float32, {-1, 9, -1, 3}), placeholder(float32, {3, 3, 3, 8}), {.strides = {2}});
  CHECK(y.shape() == Shape{-1, 4, -1, 8});
}

TEST_CASE("Resizing takes a single image, and leaves a flat one exactly flat") {
  const Value white = fill({3, 5, 3}, uint8_t{255});
  for (const auto method :
       {image::ResizeMethod::bilinear, image::ResizeMethod::bicubic, image::ResizeMethod::nearest}) {
    const Value resized = cast(image::resize(white, {7, 11}, {.method = method}), float32);
    CHECK(mismatch(resized, Tensor(std::vector<float>(231, 255), {7, 11, 3}), 0) == "");
  }
}

}  // namespace
}  // namespace engine::test
