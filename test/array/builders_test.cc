// What the array builders make of their arguments, and what they know before a run.
#include "test/array/fresh_graph.h"

namespace engine::test {
namespace {

TEST_CASE_METHOD(FreshGraph, "A shape list that mixes numbers and tensors keeps what is known") {
  const Value x = placeholder(float32, {-1, 4, 5});
  const Value batch = index(shape(x), {0});
  CHECK(reshape(x, {batch, -1}).shape() == Shape{-1, 20});
  CHECK(reshape(x, {-1, index(shape(x), {1}), 5}).shape() == Shape{-1, 4, 5});
  CHECK(zeros(shape(x)).shape() == Shape{-1, 4, 5});
  CHECK(ones(concat({index(shape(x), {Slice{0, -1}}), {7}}, 0)).shape() == Shape{-1, 4, 7});
  CHECK(tile(x, {batch, 2, 1}).shape() == Shape{-1, 8, 5});
  CHECK(broadcast_to(ones({5}), shape(x)).shape() == Shape{-1, 4, 5});
  CHECK(slice(x, {0, 1, 0}, {batch, -1, 2}).shape() == Shape{-1, 3, 2});
  CHECK(index(x, {Slice{batch}, Slice{1}, 0}).shape() == Shape{-1, 3});
  CHECK(split(x, {batch, 1}, 1)[0].shape() == Shape{-1, 3, 5});
  CHECK(computed(reshape(x, {batch, -1}), {{x, Tensor(float32, {0, 4, 5})}}).shape() == Shape{0, 20});
}

TEST_CASE_METHOD(FreshGraph, "A known shape needs no feed") {
  const Value x = placeholder(float32, {2, 3});
  CHECK(difference(computed(shape(x, int64)), "int64 [2 3]") == "");
  CHECK(difference(computed(stack({rank(x), size(x)})), "int32 [2 6]") == "");
}

TEST_CASE_METHOD(FreshGraph, "index takes NumPy's subscripts") {
  const Value x = reshape(range(12), {3, 4});
  CHECK(difference(computed(index(x, {-1, Slice{1, 3}})), "int32 [9 10]") == "");
  CHECK(difference(computed(index(x, {Slice{.step = -2}, 0})), "int32 [8 0]") == "");
  CHECK(difference(computed(index(x, {newaxis, ellipsis, 1})), "int32 [[1 5 9]]") == "");
  CHECK(difference(computed(strided_slice(x, {1, 2}, {3, 3})), "int32 [[6] [10]]") == "");
  const Value row = placeholder(int64, {});
  CHECK(difference(computed(index(x, {row, Slice{.stop = row}}), {{row, int64_t{2}}}), "int32 [8 9]") == "");
}

TEST_CASE_METHOD(FreshGraph, "Generators take their type from their arguments") {
  CHECK(difference(computed(range(0, 1, 0.5)), "[0 0.5]") == "");
  CHECK(difference(computed(range(2, 4, {}, {.dtype = float64})), "float64 [2 3]") == "");
  CHECK(difference(computed(zeros({})), "0") == "");
  CHECK(difference(computed(ones_like(constant({5.0, 6.0}), boolean)), "bool [1 1]") == "");
  CHECK(difference(computed(eye(2)), "[[1 0] [0 1]]") == "");
  CHECK(difference(computed(eye(1, {.num_columns = 2, .batch_shape = {2}, .dtype = int8})), "int8 [[[1 0]] [[1 0]]]") ==
        "");
  CHECK(difference(computed(one_hot({1, 0}, 2)), "[[0 1] [1 0]]") == "");
  CHECK(difference(computed(one_hot(1, 2, {.on_value = 7})), "int32 [0 7]") == "");
}

TEST_CASE_METHOD(FreshGraph, "split takes a count or a list of sizes") {
  const Value x = range(4);
  CHECK(difference(computed(split(x, 2).at(1)), "int32 [2 3]") == "");
  CHECK(difference(computed(split(x, {1, -1}).at(1)), "int32 [1 2 3]") == "");
  CHECK(split(x, {4}).size() == 1);
  CHECK(unstack(x).size() == 4);
}

TEST_CASE_METHOD(FreshGraph, "Masks select slices") {
  const Value x = reshape(range(6), {3, 2});
  CHECK(difference(computed(boolean_mask(x, {true, false, true})), "int32 [[0 1] [4 5]]") == "");
  CHECK(difference(computed(boolean_mask(x, {false, true}, -1)), "int32 [[1] [3] [5]]") == "");
  CHECK(difference(computed(boolean_mask(x, x > 3)), "int32 [4 5]") == "");
  CHECK(difference(computed(sequence_mask({1, 0, 2})), "bool [[1 0] [0 0] [1 1]]") == "");
  CHECK(computed(where(true)).shape() == Shape{1, 0});
  const Value mask = placeholder(boolean, {-1});
  CHECK_THAT(error_of([&] { computed(boolean_mask(x, mask), {{mask, Tensor({true, true})}}); }),
             ContainsSubstring("cannot reshape"));
  const Value grid = placeholder(boolean, {-1, -1});
  CHECK_THAT(error_of([&] { computed(boolean_mask(x, grid), {{grid, Tensor(boolean, {2, 3})}}); }),
             ContainsSubstring("cannot broadcast"));
}

TEST_CASE_METHOD(FreshGraph, "Builders and gradients work on tensors of unknown rank") {
  const Value x = placeholder(float32);
  const std::vector<Feed> feeds = {{x, parse_tensor("[[1 2 3] [4 5 6]]")}};
  CHECK(difference(computed(transpose(x), feeds), "[[1 4] [2 5] [3 6]]") == "");
  CHECK(difference(computed(matrix_transpose(x), feeds), "[[1 4] [2 5] [3 6]]") == "");
  const Value picked = gather(concat({x, tile(x, {1, 2})}, -1), {0, 3, 8}, {.axis = -1});
  CHECK(difference(computed(gradients(picked, {x})[0], feeds), "[[2 0 1] [2 0 1]]") == "");
}

TEST_CASE_METHOD(FreshGraph, "The gradient of a gather of rows is one segment sum") {
  const Value table = placeholder(float32, {10, 4});
  const Value ids = placeholder(int32, {-1, 3});
  const Value grad = gradients(gather(table, ids), {table})[0];
  CHECK(grad.operation().type() == "UnsortedSegmentSum");
  CHECK(grad.operation().inputs().at(1).same_as(ids));
}

TEST_CASE_METHOD(FreshGraph, "A builder's own checks cite the caller's line") {
  const Value x = placeholder(float32, {-1});
  const std::function<void()> mistakes[] = {
      [&] { unstack(x); },
      [&] { unstack(x, 3); },
      [&] { split(x, 0.5); },
      [&] { split(x, placeholder(int32, {-1})); },
      [&] { matrix_transpose(x); },
      [&] { boolean_mask(x, true); },
      [&] { concat({}, 0); },
      [&] { ones({1}, DType::string); },
      [&] { cast_axis(x, 1); },
      [&] { check_allowed_types(x, {int32}); },
      [&] { check_data_types({x, constant(1)}); },
  };
  for (const auto& mistake : mistakes) CHECK_THAT(error_of(mistake), ContainsSubstring("builders_test.cc"));
}

TEST_CASE_METHOD(FreshGraph, "Static facts describe operands") {
  const Value x = placeholder(float64, {2, 3, 4});
  CHECK(shapes_fully_specified_and_equal(x, Tensor(int32, {2, 3, 4})));
  CHECK_FALSE(shapes_fully_specified_and_equal(placeholder(float32, {-1}), placeholder(float32, {-1})));
  CHECK(difference(computed(reduced_shape(shape(x), {0, -1})), "int32 [1 3 1]") == "");
  CHECK(difference(computed(reduced_shape({2, 3}, {})), "int32 [1 1]") == "");
  CHECK(difference(computed(cast_axis(x)), "int32 [0 1 2]") == "");
  CHECK(difference(computed(cast_axis(x, -1)), "int32 [2]") == "");
  CHECK_NOTHROW(check_allowed_types(x, {float32, float64}));
  CHECK(check_data_types({1, x}) == float64);
  CHECK(difference(computed(apply_data_type_coercion({1, x})[0]), "float64 1") == "");
}

}  // namespace
}  // namespace engine::test
