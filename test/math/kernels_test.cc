// On shapes large enough for vectors, tiles and threads, the kernels agree with plain loops.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstring>
#include <numeric>
#include <random>

#include "engine/activations.h"
#include "engine/array.h"
#include "engine/core/shape_math.h"
#include "engine/math.h"
#include "test/math/evaluate.h"

namespace engine::test {
namespace {

// Small whole numbers, whose sums are exact in any order and any type.
Tensor whole_numbers(DType dtype, const Shape& shape, uint32_t seed, double most = 9) {
  return random_tensor(float32, shape, seed, -most, most).cast(int32).cast(dtype);
}

// Its dimensions lie on both sides of the lengths of vectors and tiles.
Shape random_shape(std::mt19937& random, int64_t most_elements) {
  constexpr int64_t kDims[] = {1, 2, 3, 7, 10, 16, 17, 63, 64, 130, 255, 256, 300, 1025, 5000};
  while (true) {
    Shape shape;
    for (int rank = 1 + random() % 4; rank > 0; --rank) shape.push_back(kDims[random() % std::size(kDims)]);
    if (shape.num_elements() <= most_elements) return shape;
  }
}

Shape with_some_ones(Shape shape, std::mt19937& random) {
  for (int axis = 0; axis < shape.rank(); ++axis) shape.set(axis, random() % 2 == 0 ? 1 : shape[axis]);
  return shape;
}

void check_everywhere(const std::vector<TensorText>& data, const std::function<Value(const Values&)>& build,
                      const Tensor& expected) {
  for (const SessionOptions& options : every_configuration()) {
    INFO(options.instruction_set << " on " << options.threads << " threads");
    const Tensor actual = evaluate(data, build, options);
    const bool same_bytes = actual.shape() == expected.shape() && actual.dtype() == expected.dtype() &&
                            std::memcmp(actual.data(), expected.data(), actual.byte_size()) == 0;
    CHECK((same_bytes ? "" : difference(actual, expected, 0)) == "");
  }
}

TEST_CASE("Any pattern of broadcasting reads the right elements") {
  std::mt19937 random(1);
  for (uint32_t trial = 0; trial < 60; ++trial) {
    const Shape full = random_shape(random, trial < 8 ? 300'000 : 20'000);
    const DType dtype = trial % 2 == 0 ? float32 : int64;
    std::vector<TensorText> data;
    Shape shape;
    for (const DType type : {boolean, dtype, dtype}) {
      const Shape part = internal::sub_shape(with_some_ones(full, random), random() % 4 == 0 ? 1 : 0);
      data.emplace_back(whole_numbers(type, part, random(), type == boolean ? 2 : 1000));
      shape = internal::broadcast_shapes(shape, part);
    }
    INFO(data[0].shape() << data[1].shape() << data[2].shape());
    const std::vector<double> numbers[] = {data[0].to_vector<double>(), data[1].to_vector<double>(),
                                           data[2].to_vector<double>()};
    std::vector<double> expected(shape.num_elements());
    for (int64_t i = 0; i < shape.num_elements(); ++i) {
      const auto at = [&](int input) { return numbers[input][unbroadcast_position(i, data[input].shape(), shape)]; };
      expected[i] = at(0) != 0 ? at(1) - at(2) : at(2);
    }
    check_everywhere(
        data, [](auto& in) { return where(in[0], in[1] - in[2], in[2]); }, Tensor(expected, shape).cast(dtype));
  }
}

TEST_CASE("Any set of axes is reduced") {
  std::mt19937 random(2);
  for (uint32_t trial = 0; trial < 90; ++trial) {
    const Shape shape = random_shape(random, trial < 18 ? 400'000 : 20'000), kept = with_some_ones(shape, random);
    std::vector<int64_t> axes;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (kept[axis] == 1) axes.push_back(axis);
    }
    INFO(shape << " to " << kept << " in trial " << trial);
    const bool sums = trial % 3 != 0;
    const DType dtype = std::array{float32, float64, int32, int64, boolean}[trial % (sums ? 4 : 5)];
    const Tensor data = whole_numbers(dtype, shape, trial, dtype == boolean ? 1.01 : sums ? 9 : 1e6);
    const std::vector<double> numbers = data.to_vector<double>();
    std::vector<double> expected(kept.num_elements(), sums ? 0 : -1e9);
    for (size_t i = 0; i < numbers.size(); ++i) {
      double& result = expected[unbroadcast_position(i, kept, shape)];
      result = sums ? result + numbers[i] : std::max(result, numbers[i]);
    }
    const auto reduce = sums ? reduce_sum : dtype == boolean ? reduce_any : reduce_max;
    check_everywhere(
        {data}, [&](auto& in) { return reduce(in[0], axes, {.keepdims = true}); }, Tensor(expected, kept).cast(dtype));
  }
}

TEST_CASE("Long float32 sums stay accurate along every axis") {
  Tensor tenths = Tensor::uninitialized(float32, {1 << 22});
  std::ranges::fill(tenths.values<float>(), 0.1f);
  for (const SessionOptions& options : every_configuration()) {
    for (const int64_t width : {1, 2, 64, 2048}) {
      const Tensor means = evaluate(
          {tenths.reshaped({tenths.size() / width, width})}, [](auto& in) { return reduce_mean(in[0], 0); }, options);
      CHECK(std::abs(means.values<float>().back() / 0.1f - 1) < 4e-6);
    }
    const Tensor sums = evaluate({tenths}, [](auto& in) { return cumsum(in[0]); }, options);
    CHECK(sums.values<float>().back() == 0.1f * (1 << 22));
  }
}

TEST_CASE("A NaN anywhere in a row is its maximum") {
  constexpr int64_t kLength = 150;
  Tensor rows(float32, {kLength, kLength});
  for (int64_t i = 0; i < kLength; ++i) rows.values<float>()[i * kLength + i] = NAN;
  for (const int axis : {0, 1}) {
    check_everywhere(
        {rows}, [&](auto& in) { return reduce_all(is_nan(reduce_max(in[0], axis) + reduce_min(in[0], axis))); }, true);
  }
}

TEST_CASE("Scans and argmax walk along any axis") {
  std::mt19937 random(3);
  for (uint32_t trial = 0; trial < 30; ++trial) {
    const Shape shape = random_shape(random, trial < 4 ? 200'000 : 20'000);
    const int axis = random() % shape.rank();
    INFO(shape << " along " << axis);
    const Tensor data = whole_numbers(trial % 2 == 0 ? float32 : int64, shape, trial, 100);
    const std::vector<double> numbers = data.to_vector<double>();
    const int64_t length = shape[axis], inner = internal::sub_shape(shape, axis + 1).num_elements();
    std::vector<double> sums = numbers;
    std::vector<int64_t> best(data.size() / length);
    for (int64_t i = 0; i < data.size(); ++i) {
      const int64_t step = i / inner % length;
      int64_t& index = best[i / inner / length * inner + i % inner];
      if (step > 0) sums[i] += sums[i - inner];
      if (numbers[i] > numbers[i + (index - step) * inner]) index = step;
    }
    check_everywhere({data}, [&](auto& in) { return cumsum(in[0], axis); }, Tensor(sums, shape).cast(data.dtype()));
    check_everywhere({data}, [&](auto& in) { return reshape(argmax(in[0], axis), {-1}); }, best);
    check_everywhere({data}, [&](auto& in) { return reshape(argmin(-in[0], axis), {-1}); }, best);
  }
}

TEST_CASE("top_k agrees with a stable sort") {
  constexpr int64_t kRows = 40, kLength = 500;
  const Tensor data = whole_numbers(float32, {kRows, kLength}, 4, 100);
  for (const int64_t k : {1, 7, 300, 500}) {
    std::vector<int32_t> expected;
    for (int64_t row = 0; row < kRows; ++row) {
      const float* const numbers = data.values<float>().data() + row * kLength;
      std::vector<int32_t> order(kLength);
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return numbers[a] > numbers[b]; });
      expected.insert(expected.end(), order.begin(), order.begin() + k);
    }
    check_everywhere({data}, [&](auto& in) { return top_k(in[0], k).indices; }, Tensor(expected, {kRows, k}));
  }
}

TEST_CASE("Threads share the segments of a sum") {
  constexpr int64_t kRows = 2000, kWidth = 100, kSegments = 50;
  const Tensor data = whole_numbers(float32, {kRows, kWidth}, 5), ids = whole_numbers(int32, {kRows}, 6, kSegments);
  std::vector<float> expected(kSegments * kWidth);
  for (int64_t i = 0; i < data.size(); ++i) {
    const int id = ids.values<int32_t>()[i / kWidth];
    if (id >= 0) expected[id * kWidth + i % kWidth] += data.values<float>()[i];
  }
  check_everywhere(
      {data, ids}, [&](auto& in) { return unsorted_segment_sum(in[0], in[1], kSegments); },
      Tensor(expected, {kSegments, kWidth}));
}

TEST_CASE("Cast converts every pair of types as Tensor::cast does") {
  const Tensor edges =
      parse_tensor("float64 [0 -0 1 -1 0.5 -1.5 127 128 255 256 -129 65536 3e9 -3e9 1e19 -1e19 1e300 inf -inf nan]");
  const Tensor numbers = Tensor::stack(std::vector<Tensor>(7, edges));
  constexpr DType kTypes[] = {float16, bfloat16, float32, float64, boolean, int8,  int16,
                              int32,   int64,    uint8,   uint16,  uint32,  uint64};
  for (const DType from : kTypes) {
    for (const DType to : kTypes) {
      INFO(from << " to " << to);
      check_everywhere({numbers.cast(from)}, [&](auto& in) { return cast(in[0], to); }, numbers.cast(from).cast(to));
    }
  }
}

TEST_CASE("An element's result does not depend on its position") {
  const auto build = [](const Values& in) {
    const Value grad = add_operation({.type = "TanhGrad", .inputs = {tanh(in[0]), nn::softplus(in[0])}}).output();
    return nn::leaky_relu(grad * sin(in[0]) + rsqrt(exp(in[0])) - 1);
  };
  const Tensor data = random_tensor(float32, {64}, 7, -3, 3);
  for (const SessionOptions& options : every_configuration()) {
    const std::vector<float> whole = evaluate({data}, build, options).to_vector<float>();
    for (const int64_t count : {1, 3, 15, 31}) {
      const Tensor head = evaluate({Tensor::wrap(data.values<float>().data(), {count})}, build, options);
      CHECK(head.to_vector<float>() == std::vector<float>(whole.begin(), whole.begin() + count));
    }
  }
}

}  // namespace
}  // namespace engine::test
