// sort and argsort agree with std::stable_sort along any axis.
#include "engine/sorting.h"

#include <algorithm>
#include <numeric>

#include "engine/gradients.h"
#include "engine/math.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

TEST_CASE_METHOD(InGraph, "Sorting is stable along any axis and in either direction, whatever is known of the shape") {
  const Shape shape = {3, 20, 4};
  const std::vector<int32_t> data = random_tensor(float32, shape, 1, -4, 4).to_vector<int32_t>();
  for (const int axis : {0, 1, 2}) {
    const int64_t length = shape[axis], stride = axis == 0 ? 80 : axis == 1 ? 4 : 1;
    for (const bool descending : {false, true}) {
      std::vector<int32_t> values = data, positions = data, order(length);
      for (int64_t first = 0; first < std::ssize(data); ++first) {
        if (first / stride % length != 0) continue;
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, {},
                                 [&](int32_t i) { return data[first + i * stride] * (descending ? -1 : 1); });
        for (int64_t i = 0; i < length; ++i) {
          positions[first + i * stride] = order[i];
          values[first + i * stride] = data[first + order[i] * stride];
        }
      }
      for (const Shape& known : {shape, Shape{-1, 20, -1}, Shape::unknown()}) {
        const Value x = placeholder(int32, known);
        const SortOptions options = {.axis = descending ? axis : axis - 3, .descending = descending};
        CHECK(sort(x, options).shape() == known);
        CHECK(difference(session.run(sort(x, options), {{x, Tensor(data, shape)}}), Tensor(values, shape)) == "");
        CHECK(difference(session.run(argsort(x, options), {{x, Tensor(data, shape)}}), Tensor(positions, shape)) == "");
      }
    }
  }
}

TEST_CASE_METHOD(Eagerly, "Sorting takes NaN as the largest, the ends of every type, and nothing at all") {
  const Tensor odd = parse_tensor("[nan 0 inf -0 -inf nan]");
  CHECK(difference(eval(argsort(odd)), "int32 [4 1 3 2 0 5]") == "");
  CHECK(difference(eval(argsort(odd, {.descending = true})), "int32 [0 5 2 1 3 4]") == "");
  CHECK(eval(sort(Tensor{INT64_MAX, INT64_MIN, INT64_MAX - 1})).to_vector<int64_t>() ==
        std::vector<int64_t>{INT64_MIN, INT64_MAX - 1, INT64_MAX});
  CHECK(difference(eval(sort(parse_tensor("uint8 [255 0 7]"))), "uint8 [0 7 255]") == "");
  CHECK(difference(eval(sort(parse_tensor("bfloat16 [2 -1 1]"))), "bfloat16 [-1 1 2]") == "");
  CHECK(difference(eval(sort(parse_tensor("bool [1 0 1]"))), "bool [0 1 1]") == "");
  for (const int axis : {0, 1}) CHECK(eval(sort(Tensor(float32, {2, 0}), {.axis = axis})).shape() == Shape{2, 0});
  CHECK_FAILS(sort(odd, {.axis = 1}), "axis");
  CHECK_FAILS(sort(1.0F), "the input");
}

TEST_CASE_METHOD(InGraph, "The gradient of sort goes back to where each element was") {
  const Value x = constant(parse_tensor("[[3 1] [1 1] [2 0]]"));
  const Value loss = reduce_sum(sort(x, {.axis = 0}) * parse_tensor("[[1 10] [2 20] [3 30]]"));
  CHECK(difference(session.run(gradients(loss, {x})[0]), "[[3 20] [1 30] [2 10]]") == "");
}

}  // namespace
}  // namespace engine::test
