// Functions of 16-bit floats, and their gradients, are those of float32, rounded once.
#include <catch2/generators/catch_generators.hpp>

#include "engine/array.h"
#include "engine/control_flow.h"
#include "engine/gradients.h"
#include "engine/linalg.h"
#include "engine/losses.h"
#include "engine/math.h"
#include "engine/nn.h"
#include "engine/variables.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

using Values = std::vector<Value>;
using X = const Value&;

struct Case {
  const char* name;
  Shape shape;
  double low, high;
  Value (*function)(X);
};

Value one_segment(X x) { return zeros(shape(x), int32); }
Value first(X x) { return index(x, {0}); }

// Each range makes a square, a sum or a count leave the range or the precision of a 16-bit float.
const Case kCases[] = {
    {"variance", {64}, -400, 400, [](X x) { return reduce_variance(x); }},
    {"std", {64}, -2000, 2000, [](X x) { return reduce_std(x); }},
    {"tiny std", {64}, 1e-4, 2e-4, [](X x) { return reduce_std(x); }},
    {"moments", {64}, -400, 400, [](X x) { return moments(x).variance; }},
    {"logsumexp", {70000}, 0, 0.01, [](X x) { return reduce_logsumexp(x); }},
    {"mean", {70000}, 1, 2, [](X x) { return reduce_mean(x); }},
    {"ties", {70000}, 1, 1, [](X x) { return reduce_max(x); }},
    {"segment mean", {70000}, 1, 2, [](X x) { return segment_mean(x, one_segment(x)); }},
    {"unsorted mean", {70000}, 1, 2, [](X x) { return unsorted_segment_mean(x, one_segment(x), 1); }},
    {"add_n", {2}, 4e4, 6e4, [](X x) { return add_n({x, x, -x}); }},
    {"norm", {8}, 300, 900, [](X x) { return add_operation({"EuclideanNorm", {x, 0}}).output(); }},
    {"l2_normalize", {8}, 300, 900, [](X x) { return nn::l2_normalize(x); }},
    {"tiny l2_normalize", {8}, 1e-4, 2e-4, [](X x) { return nn::l2_normalize(x); }},
    {"clip_by_norm", {8}, 300, 900, [](X x) { return clip_by_norm(x, 1); }},
    {"clip_by_global_norm", {8}, 3e4, 6e4, [](X x) { return clip_by_global_norm({x}, 0.001).values[0]; }},
    {"gelu", {8}, 300, 900, [](X x) { return nn::gelu(x, {.approximate = true}); }},
    {"silu", {8}, -16, -12, [](X x) { return nn::silu(x); }},
    {"tanh", {8}, 3, 4, [](X x) { return tanh(x); }},
    {"atan", {8}, 300, 400, [](X x) { return atan(x); }},
    {"atan2", {8}, 300, 400, [](X x) { return atan2(x, 300); }},
    {"softmax", {8}, -4, 4, [](X x) { return nn::softmax(x); }},
    {"log_softmax", {70000}, 0, 1, [](X x) { return nn::log_softmax(x); }},
    {"lrn", {1, 1, 1, 8}, 300, 900, [](X x) { return nn::local_response_normalization(x); }},
    {"batch_normalization", {8}, 990, 1010, [](X x) { return nn::batch_normalization(x, 1000, 3, 0, 1, 1e-9); }},
    {"einsum", {2}, 300, 400, [](X x) { return einsum("i,i,i->i", {x, x, ones_like(x) / 1024}); }},
    {"einsum's own sum", {300}, 300, 400, [](X x) { return einsum("i,->", {x, 0.125}); }},
    {"squared error", {8}, -300, 300, [](X x) { return losses::mean_squared_error(zeros_like(x), x); }},
    {"huber", {70000}, 1, 2, [](X x) { return losses::huber(zeros_like(x), x, 1, {.weights = 2}); }},
    {"sigmoid loss", {70000}, 1, 2, [](X x) { return losses::sigmoid_cross_entropy(zeros_like(x), x, {1}); }},
    {"softmax loss", {2, 4}, -4, 4, [](X x) { return losses::softmax_cross_entropy(ones_like(x) / 4, x); }},
    {"sparse loss", {2, 4}, -4, 4, [](X x) { return losses::sparse_softmax_cross_entropy({0, 3}, x); }},
    {"linspace", {1}, 1, 2, [](X x) { return linspace(0, first(x), 70000); }},
};

// The result, and the gradient of its sum with weights that every type holds exactly.
Results result_and_gradient(const Case& row, const Tensor& data) {
  const InGraph here;
  const Value x = placeholder(data.dtype(), data.shape()), y = row.function(x);
  const Tensor weights = random_tensor(bfloat16, Session().run(y, {{x, data}}).shape(), 2, 1, 2).cast(y.dtype());
  return here.session.run({.feeds = {{x, data}}, .fetches = {y, gradients(y, {x}, {.grad_ys = {weights}})[0]}});
}

TEST_CASE("16-bit functions and their gradients agree with float32 to the last place") {
  const DType dtype = GENERATE(float16, bfloat16);
  const double relative = dtype == float16 ? 0x1p-10 : 0x1p-7, smallest = dtype == float16 ? 0x1p-24 : 1e-30;
  for (const Case& row : kCases) {
    const Tensor data = random_tensor(dtype, row.shape, 1, row.low, row.high);
    const Results narrow = result_and_gradient(row, data), wide = result_and_gradient(row, data.cast(float32));
    for (const size_t i : {0, 1}) {
      CAPTURE(to_string(dtype), row.name, i, to_string(narrow[i], 3), to_string(wide[i], 3));
      const std::vector<double> actual = narrow[i].to_vector<double>(), expected = wide[i].to_vector<double>();
      CHECK(narrow[i].dtype() == dtype);
      CHECK(std::ranges::equal(
          actual, expected, [&](double a, double b) { return std::abs(a - b) <= relative * std::abs(b) + smallest; }));
    }
  }
}

TEST_CASE_METHOD(Eagerly, "A weighted float16 loss of 70,000 errors of 0.5 is 0.5") {
  const Value labels = zeros({70000}, float16), weights = ones({70000}, float16);
  CHECK(difference(eval(losses::mean_absolute_error(labels, labels + 0.5, {weights})), "float16 0.5", 0) == "");
}

TEST_CASE_METHOD(Eagerly, "The gradient of a broadcast sums products that float16 cannot hold") {
  GradientTape tape;
  const Value scale = constant(1, {.dtype = float16}), y = scale * constant({400, -399}, {.dtype = float16});
  CHECK(difference(eval(tape.gradient(y, {scale}, {.grad_ys = {{300, 300}}})[0]), "float16 300", 0) == "");
}

TEST_CASE_METHOD(InGraph, "A bfloat16 gradient adds up over many uses, and over the turns of a loop") {
  const Variable w = variable(1, "w", {.dtype = bfloat16});
  const Value x = placeholder(bfloat16, {});
  const Value looped =
      while_loop([](const Values& v) { return v[0] < 1000; },
                 [&](const Values& v) { return Values{v[0] + 1, v[1] + w * x}; }, {0, zeros_like(x)})[1];
  const Values slopes = gradients(looped, {w, x});
  const Value of_uses = gradients(add_n(Values(1000, x)), {x})[0];
  session.run(global_variables_initializer());
  for (const Value& slope : {slopes[0], slopes[1], of_uses}) {
    CHECK(difference(session.run(slope, {{x, parse_tensor("bfloat16 1")}}), "bfloat16 1000", 0) == "");
  }
}

TEST_CASE_METHOD(Eagerly, "Dropout of bfloat16 keeps to a small rate") {
  const Value kept = nn::dropout(ones({100000}, bfloat16), 0.001, {.seed = 1});
  CHECK(difference(eval(reduce_sum(cast(equal(kept, 0), float32))), "100", 0.3) == "");
}

}  // namespace
}  // namespace engine::test
