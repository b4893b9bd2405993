// Sharing buffers, merging twins and folding constants never change a result.
#include <random>

#include "engine/array.h"
#include "engine/math.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

Value random_op(int kind, const Value& a, const Value& b) {
  switch (kind) {
    case 0: return a + b;
    case 1: return a * tanh(b);
    case 2: return a - reduce_mean(b, 0);
    case 3: return transpose(a);
    case 4: return reshape(reshape(a, {-1}), shape(b));
    case 5: return where(a < b, a, -b);
    default: return boolean_mask(a, is_finite(reduce_max(b, 1)));  // All rows, in a shape that is known only in the run.
  }
}

TEST_CASE("A random graph gives the same values whole as it does node by node") {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    const InGraph here;
    std::mt19937 random(seed);
    const Value x = placeholder(float32, {6, 6});
    std::vector<Tensor> expected = {random_tensor(float32, {6, 6}, seed), random_tensor(float32, {6, 6}, seed + 100)};
    std::vector<Value> values = {x, constant(expected[1])}, fetches;
    std::vector<Tensor> wanted;
    for (int node = 0; node < 25; ++node) {
      const int kind = static_cast<int>(random() % 7);
      const size_t a = values.size() - 1 - random() % 2, b = random() % values.size();
      const Value left = placeholder(float32, {6, 6}), right = placeholder(float32, {6, 6});
      expected.push_back(here.session.run(random_op(kind, left, right), {{left, expected[a]}, {right, expected[b]}}));
      values.push_back(random_op(kind, values[a], values[b]));
      if (random() % 5 != 0 && node < 24) continue;
      fetches.push_back(values.back());
      wanted.push_back(expected.back());
    }
    const Callable whole = here.session.compile({.feeds = {x}, .fetches = fetches});
    whole(expected[1]);  // Leaves other values in the arena.
    const Results results = whole(expected[0]);
    INFO("seed " << seed);
    for (size_t i = 0; i < wanted.size(); ++i) CHECK(difference(results[i], wanted[i]) == "");
  }
}

}  // namespace
}  // namespace engine::test
