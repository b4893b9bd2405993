// Writing slices of variables in place, and decoding with a cache of keys and values.
#include <unistd.h>

#include <filesystem>

#include "engine/array.h"
#include "engine/eager.h"
#include "engine/layers.h"
#include "engine/math.h"
#include "engine/saver.h"
#include "test/support/eagerly.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

TEST_CASE_METHOD(InGraph, "A slice is written at a place that is fed, and one that does not fit changes nothing") {
  const Variable table = variable(zeros({3, 4, 2}));
  const Value row = placeholder(int32, {});
  const Value sum = reduce_sum(assign_slice(table, {1, row, 0}, ones({2, 1, 2})));
  session.run(global_variables_initializer());
  for (int i = 0; i < 3; ++i) CHECK(session.run(sum, {{row, i}}).item<float>() == 4 * (i + 1));

  CHECK_FAILS(session.run(sum, {{row, 4}}), "does not fit in the variable: [2,1,2] at [1,4,0] in [3,4,2]");
  CHECK_FAILS(session.run(sum, {{row, -1}}), "does not fit");
  CHECK(difference(session.run(reduce_sum(table, 2)), "[[0 0 0 0] [2 2 2 0] [2 2 2 0]]") == "");
}

TEST_CASE_METHOD(InGraph, "A read from before a slice is written keeps the old value") {
  const Variable line = variable({1.0F, 2.0F, 3.0F});
  const Value shifted = assign_slice(line, {1}, slice(line, {0}, {2}));
  session.run(global_variables_initializer());
  CHECK(difference(session.run(shifted * 10 + line), "[11 12 23]") == "");
}

TEST_CASE_METHOD(InGraph, "Decoding in pieces gives what causal attention gives on the whole") {
  const layers::MultiHeadAttention layer(2, 4, {.causal = true});
  const Value whole = constant(random_tensor(float32, {2, 9, 6}, 1)), next = placeholder(float32, {-1, -1, 6});
  const Value expected = layer(whole);
  const nn::KeyValueCache cache = layer.make_cache(2, 9);
  const Value decoded = layer.decode(next, cache);
  const auto part = [&](const Value& all, int first, int count) {
    return session.run(slice(all, {0, first, 0}, {-1, count, -1}));
  };
  const auto check_piece = [&](int first, int count) {
    CHECK(session.run(cache.length()).item<int>() == first);
    CHECK(difference(session.run(decoded, {{next, part(whole, first, count)}}), part(expected, first, count)) == "");
  };
  session.run(global_variables_initializer());
  check_piece(0, 5);
  check_piece(5, 1);
  CHECK_FAILS(session.run(decoded, {{next, part(whole, 0, 4)}}), "the key-value cache, of capacity 9, is too full");
  CHECK_FAILS(session.run(decoded, {{next, Tensor(float32, {1, 1, 6})}}), "[2,?,2,4]");
  check_piece(6, 3);

  CHECK(session.run(cache.truncate(20)).item<int>() == 9);
  CHECK_FAILS(session.run(cache.truncate(-1)), "a cache's length cannot be");
  session.run(cache.truncate(2));
  check_piece(2, 2);
  session.run(cache.truncate());
  check_piece(0, 9);
}

TEST_CASE_METHOD(InGraph, "Two steps that one run chains both join the cache") {
  const nn::KeyValueCache cache({.capacity = 4, .size = 1});
  const Value query = zeros({1, 1, 1, 1}), first = cache.attend(query, query, query + 2);
  const Value second = cache.attend(query, query, first * 2);
  session.run(global_variables_initializer());
  CHECK(difference(session.run(second), "(1,1,1,1) [3]") == "");
  CHECK(session.run(cache.length()).item<int>() == 2);
}

TEST_CASE("A cache works in eager mode") {
  const Eagerly eagerly;
  const nn::KeyValueCache cache({.capacity = 2, .size = 1});
  const Value query = zeros({1, 1, 1, 1});
  CHECK(eval(cache.attend(query, query, query + 2)).item<float>() == 2);
  CHECK(eval(cache.attend(query, query, query + 4)).item<float>() == 3);
  CHECK_FAILS(cache.attend(query, query, query), "too full");
}

TEST_CASE_METHOD(InGraph, "A checkpoint from training restores into a graph that has a cache") {
  const std::string folder = std::filesystem::temp_directory_path() / ("decoding" + std::to_string(getpid()));
  const Variable weight = variable(1.0F);
  session.run(global_variables_initializer());
  train::Saver().save(session, folder);
  const nn::KeyValueCache cache({.capacity = 2, .size = 1});
  const Session other;
  train::Saver().restore(other, folder);
  other.run(cache.initializer());
  CHECK(other.run(weight + cast(cache.length(), float32)).item<float>() == 1);
  std::filesystem::remove_all(folder);
}

TEST_CASE_METHOD(InGraph, "One memory serves a batch of queries") {
  const layers::MultiHeadAttention layer(2, 3);
  const Value query = constant(random_tensor(float32, {3, 2, 4}, 1)),
              memory = constant(random_tensor(float32, {1, 5, 4}, 2));
  const Value shared = layer.attend(query, memory), repeated = layer.attend(query, tile(memory, {3, 1, 1}));
  session.run(global_variables_initializer());
  CHECK(difference(session.run(shared), session.run(repeated)) == "");
}

TEST_CASE_METHOD(InGraph, "RMSNorm divides by the root mean square, and has one weight") {
  const layers::RMSNorm layer;
  const Value output = layer({{1.0F, -7.0F}});
  session.run(global_variables_initializer());
  CHECK(difference(session.run(output), "[[0.2 -1.4]]") == "");
  REQUIRE(layer.variables().size() == 1);
  CHECK(layer.variables()[0].name() == "rms_norm/gamma");
}

}  // namespace
}  // namespace engine::test
