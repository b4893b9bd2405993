// Slips that must not compile or must do what they seem to, and the builders that no other test calls.
#include "engine/engine.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

static_assert(!std::constructible_from<bool, Value> && !std::constructible_from<bool, Tensor>);
static_assert(!std::constructible_from<Operand, internal::Sameness>);

#define CHECK_GIVES(value, expected) CHECK(difference(session.run(value), expected) == "")

TEST_CASE_METHOD(InGraph, "The logical operators work on elements") {
  const Value a = constant({-1.0, 0.5, 2.0});
  CHECK_GIVES(where(a > 0 && a < 1, a, 0), "[0 0.5 0]");
  CHECK_GIVES(where(a < 0 || a > 1, a, 0), "[-1 0 2]");
  CHECK_GIVES(where(!(a > 0), a, 0), "[-1 0 0]");
}

TEST_CASE_METHOD(InGraph, "The elements and the shape of a temporary last through a loop over them") {
  float sum = 0;
  for (const float element : Tensor({1.0F, 2.0F, 3.0F, 4.0F}, {2, 2}).values<float>()) {
    const Tensor reuses_freed_memory(float32, {2, 2});
    sum += element;
  }
  CHECK(sum == 10);
  static_assert(std::same_as<decltype(Tensor().shape()), Shape>);
  static_assert(std::same_as<decltype(SavedModel().signature()), Signature>);
}

TEST_CASE_METHOD(InGraph, "A variable's name fetches its value, and adds nothing to the graph") {
  variable(3.0F, "w");
  session.run(global_variables_initializer());
  const size_t nodes = graph.operations().size();
  CHECK(difference(session.run({.fetches = {"w"}})[0], "3") == "");
  CHECK(graph.operations().size() == nodes);
}

TEST_CASE_METHOD(InGraph, "A step can be called with an element of a dataset") {
  const Value x = placeholder(int32, {}), y = placeholder(int32, {});
  CHECK(session.compile({.feeds = {x, y}, .fetches = {x - y}})(data::Tensors{5, 3})[0].item<int>() == 2);
}

TEST_CASE_METHOD(InGraph, "The element-wise builders make their ops") {
  const Value x = constant({-2.5, 0.5, 2.0});
  CHECK_GIVES(reciprocal(x), "[-0.4 2 0.5]");
  CHECK_GIVES(sign(x), "[-1 1 1]");
  CHECK_GIVES(ceil(x), "[-2 1 2]");
  CHECK_GIVES(round(x), "[-2 0 2]");
  CHECK_GIVES(divide(x, 2), "[-1.25 0.25 1]");
  CHECK_GIVES(stack({less(x, 0.5), less_equal(x, 0.5), greater_equal(x, 0.5)}), "bool [[1 0 0] [1 1 0] [0 1 1]]");
  CHECK_GIVES(nn::elu(x), "[-0.917915 0.5 2]");
  CHECK_GIVES(nn::selu(x), "[-1.613786 0.52535 2.101402]");
  CHECK_GIVES(nn::softsign(x), "[-0.714286 0.333333 0.666667]");
}

TEST_CASE_METHOD(InGraph, "The builders of segments and systems make their ops") {
  const Value x = constant({2.0, 3.0, 4.0}), sorted = constant({0, 0, 1}), unsorted = constant({1, 0, 1});
  CHECK_GIVES(stack({segment_sum(x, sorted), segment_mean(x, sorted), segment_min(x, sorted), segment_prod(x, sorted)}),
              "[[5 4] [2.5 4] [2 4] [6 4]]");
  CHECK_GIVES(stack({unsorted_segment_min(x, unsorted, 2), unsorted_segment_prod(x, unsorted, 2)}), "[[3 2] [3 8]]");
  CHECK_GIVES(matrix_solve({{2.0, 0.0}, {1.0, 1.0}}, {{4.0}, {5.0}}), "[[2] [3]]");
}

TEST_CASE_METHOD(InGraph, "The builders of shapes and indices make their ops") {
  const Value x = constant({5, 6, 7});
  CHECK_GIVES(shape_n({x, expand_dims(x, 0)})[1], "int32 [1 3]");
  CHECK_GIVES(squeeze(expand_dims(x, -1)), "int32 [5 6 7]");
  CHECK_GIVES(broadcast_gradient_args({2, 3}, {3}).second, "int32 [0]");
  CHECK_GIVES(invert_permutation({1, 2, 0}), "int32 [2 0 1]");
  CHECK_GIVES(setdiff1d(x, {6}).second, "int32 [0 2]");
  const std::vector<Value> parts = dynamic_partition(x, {1, 0, 1}, 2);
  CHECK_GIVES(parts[1], "int32 [5 7]");
  CHECK_GIVES(dynamic_stitch({constant({0}), constant({2, 1})}, parts), "int32 [6 7 5]");
  CHECK_GIVES(pad(x, {{1, 0}}, {.constant_values = 9}), "int32 [9 5 6 7]");
  CHECK_GIVES(one_hot(1, 2, {.on_value = 5, .off_value = -1}), "int32 [-1 5]");
  CHECK((x.shape().is_fully_defined() && !Shape({-1}).is_fully_defined()));
}

TEST_CASE_METHOD(InGraph, "The plain random initializers have the mean and the spread that they are given") {
  const auto check = [&](const Initializer& initializer, double mean, double stddev) {
    const Value drawn = initializer({20'000}, float64);
    CHECK(difference(session.run(stack({reduce_mean(drawn), reduce_std(drawn)})), Tensor({mean, stddev}), 0.02) == "");
  };
  check(random_uniform_initializer(1, 4, /*seed=*/1), 2.5, 0.866);
  check(random_normal_initializer(3, 2, /*seed=*/1), 3, 2);
  check(truncated_normal_initializer(3, 2, /*seed=*/1), 3, 2 * 0.8796);
}

}  // namespace
}  // namespace engine::test
