// Gradients where a formula's own slope would be 0 / 0, and other inputs at the edge of a function's domain.
#include <limits>

#include "engine/array.h"
#include "engine/gradients.h"
#include "engine/math.h"
#include "engine/nn.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

using X = const Value&;

Tensor gradient_of(Value (*function)(X), const TensorText& data) {
  const InGraph here;
  const Value x = placeholder(data.dtype(), data.shape());
  return here.session.run(gradients(function(x), {x})[0], {{x, Tensor(data)}});
}

TEST_CASE("The deviation of equal numbers and its gradient are exactly 0") {
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    for (const double number : {0.0, 0.1, 3.0, 1234.567}) {
      for (const int count : {1, 3, 7, 1001}) {
        CAPTURE(to_string(dtype), number, count);
        const InGraph here;
        const Value x = fill({count}, Tensor(number).cast(dtype)), deviation = reduce_std(x);
        CHECK(here.session.run(deviation).item<double>() == 0);
        CHECK(difference(here.session.run(gradients(deviation, {x})[0]), Tensor(dtype, {count}), 0) == "");
      }
    }
  }
  CHECK(difference(gradient_of([](X x) { return reduce_std(x, 1); }, "[[2 2] [1 3]]"), "[[0 0] [-0.5 0.5]]") == "");
}

TEST_CASE("Norms, directions and angles of zeros have the gradient 0") {
  for (const auto function : {+[](X x) { return global_norm({x}); }, +[](X x) { return nn::l2_normalize(x); },
                              +[](X x) { return add_operation({"EuclideanNorm", {x, 0}}).output(); },
                              +[](X x) { return atan2(x, x); }, +[](X x) { return pow(x, 0); }}) {
    CHECK(difference(gradient_of(function, "[0 0]"), "[0 0]", 0) == "");
    CHECK(difference(gradient_of(function, "float16 [0 0]"), "float16 [0 0]", 0) == "");
  }
  CHECK(difference(gradient_of([](X x) { return clip_by_norm(x, 1); }, "[0 0]"), "[1 1]") == "");
  CHECK(difference(gradient_of([](X x) { return pow(x, {0, 1, 2}); }, "0"), "1") == "");
}

TEST_CASE_METHOD(InGraph, "Logits that are masked with -inf give finite losses and gradients") {
  CHECK(difference(gradient_of([](X x) { return reduce_logsumexp(x, 1); }, "[[-inf -inf] [0 -inf]]"),
                   "[[0 0] [1 0]]") == "");
  const auto loss = [](X x) { return nn::softmax_cross_entropy_with_logits({1, 0, 0}, x); };
  CHECK(difference(session.run(loss(constant(parse_tensor("[0 0 -inf]")))), "0.693147") == "");
  CHECK(difference(gradient_of(loss, "[0 0 -inf]"), "[-0.5 0.5 0]") == "");
}

TEST_CASE("The cross-entropy has its true gradient for labels of any sum") {
  const auto loss = [](X x) { return nn::softmax_cross_entropy_with_logits({{0, 0}, {3, 1}}, x); };
  CHECK(difference(gradient_of(loss, "[[0 0] [0 0]]"), "[[0 0] [-1 1]]") == "");
}

TEST_CASE_METHOD(InGraph, "A rate of dropout that is fed is checked too") {
  const Value rate = placeholder(float32, {}), y = nn::dropout(ones({2}), rate);
  CHECK(difference(session.run(y, {{rate, 0.0F}}), "[1 1]") == "");
  for (const float wrong : {1.0F, -0.5F, std::numeric_limits<float>::quiet_NaN()}) {
    CHECK_FAILS(session.run(y, {{rate, wrong}}), "the rate of dropout must be in [0, 1)");
  }
}

}  // namespace
}  // namespace engine::test
