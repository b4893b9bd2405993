// Reductions, scans, softmax, top_k and histograms give the CPU's results.
#include "test/gpu/kernels/parity.h"

namespace engine::test {
namespace {

// Short and long rows, few and many columns, and axes long enough to be cut into parts.
const Shape kShapes[] = {{1, 1, 1}, {300, 3, 1}, {5, 129, 1}, {1, 20011, 1}, {2, 1500, 3}, {1, 700, 40}, {9, 6, 70}};

TEST_CASE_METHOD(Parity, "Reductions along one axis agree for every way of laying threads over it") {
  for (const Shape& shape : kShapes) {
    INFO(shape);
    const Value x = whole(shape, float32, -99, 100);
    check({reduce_sum(x, 1), reduce_max(x, 1), argmax(x, 1), argmin(x, 1, {.output_type = int32}),
           reduce_any(x > 98, 1)});
  }
}

TEST_CASE_METHOD(Parity, "Reductions agree over several axes, in every type") {
  for (const DType type : {float32, float64, int32, int64, uint64}) {
    INFO(type);
    const Value x = whole({7, 5, 40, 3}, type);
    check({reduce_mean(x, {0, 2}), reduce_min(x, {1, 3}), reduce_prod(x, 1), reduce_all(not_equal(x, 0), {0, 3}),
           argmax(x, 2)},
          1e-6);
  }
  check({reduce_mean(whole({30000}, int32, 2'000'000'000, 2'100'000'000))});
}

TEST_CASE_METHOD(Parity, "A NaN spreads through a maximum, and never wins ArgMax") {
  const Value x = log(numbers({4, 3000}, float32, -0.0005, 1)), odd = fed("[[nan -inf nan] [nan nan 1] [-0 0 -1]]");
  check({reduce_max(x, 1), argmax(x, 1), argmin(x, 1), argmax(odd, 1), argmin(odd, 1), top_k(odd, 3).indices}, 1e-6);
}

TEST_CASE_METHOD(Parity, "Scans carry across lanes, warps and parts") {
  for (const Shape& shape : kShapes) {
    INFO(shape);
    const Value signs = whole(shape, float64, 0, 2) * 2 - 1;
    check({cumsum(whole(shape), 1), cumsum(whole(shape, int32), 1, {.exclusive = true, .reverse = true}),
           cumprod(signs, 1)});
  }
}

TEST_CASE_METHOD(Parity, "Softmax and its losses agree for rows of any length") {
  for (const Shape& shape : {Shape{300, 1}, {130, 10}, {7, 129}, {2, 5003}}) {
    INFO(shape);
    const Value logits = numbers(shape, float32, -90, 90), labels = whole({shape[0]}, int64, 0, shape[1]);
    check({nn::softmax(logits), nn::log_softmax(cast(logits, float64)), nn::in_top_k(labels, logits, int64_t{4})},
          1e-5);
    check(with_gradients(nn::sparse_softmax_cross_entropy_with_logits(labels, logits), {logits}), 1e-5);
  }
  check({nn::softmax(fed("[[-inf 0 -inf -inf -inf -inf 1] [-inf -inf -inf -inf -inf -inf -inf] [0 1 2 3 4 5 nan]]"))},
        1e-6);
  check_error(nn::sparse_softmax_cross_entropy_with_logits(whole({900}, int32, 0, 11), numbers({900, 10})),
              "the label 10");
}

TEST_CASE_METHOD(Parity, "top_k keeps the order of ties through every merge") {
  for (const auto& [rows, length, k] :
       {std::tuple{200, 1, 1}, {70, 5, 3}, {3, 1024, 1024}, {2, 5000, 7}, {1, 4100, 4100}, {1, 3000, 1500}}) {
    INFO(rows << " rows of " << length << ", k = " << k);
    const auto [values, indices] = top_k(whole({rows, length}, k % 2 == 0 ? float32 : int32, -500, 500), k);
    check({values, indices});
  }
}

TEST_CASE_METHOD(Parity, "Histogram summaries have the CPU's bytes") {
  check({summary::histogram("spread", numbers({40000})),
         summary::histogram("partly finite", sqrt(whole({500}, float64))),
         summary::histogram("flat", whole({100}, int32, 3, 4)), summary::histogram("none", fed("[nan inf]")),
         summary::histogram("empty", numbers({0})), summary::histogram("fine", numbers({3000}), {.buckets = 5000})});
}

}  // namespace
}  // namespace engine::test
