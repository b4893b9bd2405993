// Seeds, streams and distributions. The exact numbers are those of TensorFlow 2.19 for the same program.
#include <set>
#include <thread>

#include "engine/core/object.h"
#include "engine/device/random_state.h"
#include "engine/graph/build.h"
#include "test/array/fresh_graph.h"

namespace engine::test {
namespace {

using internal::identical;

TEST_CASE_METHOD(FreshGraph, "A seeded graph gives TensorFlow's numbers in each session, and fresh ones in each run") {
  set_random_seed(1234);
  const Value uniform = random_uniform({3});
  const Value normal = random_normal({2}, {.seed = 5});
  const Value late_uniform = index(random_uniform({100'000}, {.seed = 9}), {Slice{-2}});
  const Value late_truncated = index(truncated_normal({100'000}, {.seed = 9}), {Slice{-2}});
  const Value all = concat({uniform, normal, late_uniform, late_truncated}, 0);
  for (const std::string& set : list_instruction_sets()) {
    for (const int threads : {1, 3}) {
      const Session session({.threads = threads, .instruction_set = set});
      CHECK(difference(
                session.run(all),
                "[0.1304712 0.9760946 0.0122203 1.1433215 -0.0622076 0.7635809 0.5762442 0.541898 -0.3596391]") == "");
      CHECK(difference(session.run(all),
                       "[0.3928006 0.5190004 0.8958079 0.1852372 0.843818 0.6105522 0.8810661 0.0582616 -0.5426421]") ==
            "");
    }
  }
}

TEST_CASE_METHOD(FreshGraph, "Without a seed, sessions differ") {
  const Value numbers = random_uniform({8});
  CHECK_FALSE(identical(computed(numbers), computed(numbers)));
}

TEST_CASE_METHOD(FreshGraph, "Under a seed of 0, ops repeat and still differ from each other") {
  set_random_seed(0);
  const Value first = random_uniform({8}), second = random_uniform({8});
  CHECK(identical(computed(first), computed(first)));
  CHECK_FALSE(identical(computed(first), computed(second)));
}

TEST_CASE_METHOD(FreshGraph, "The graph's seed reaches into a loop, each turn of which draws afresh") {
  set_random_seed(1234);
  const Value rows = map_fn([](const Value& row) { return row + random_uniform({3}); }, zeros({2}));
  CHECK(difference(computed(rows), "[[0.1304712 0.9760946 0.0122203] [0.3928006 0.5190004 0.8958079]]") == "");
}

TEST_CASE_METHOD(FreshGraph, "Concurrent runs never draw the same numbers") {
  const Callable draw = Session().compile({.fetches = {random_uniform({}, {.dtype = float64, .seed = 1})}});
  std::vector<double> drawn(1000);
  std::vector<std::jthread> threads;
  for (int first = 0; first < 4; ++first) {
    threads.emplace_back([&, first] {
      for (size_t i = first; i < drawn.size(); i += 4) drawn[i] = draw()[0].item<double>();
    });
  }
  threads.clear();
  CHECK(std::set(drawn.begin(), drawn.end()).size() == drawn.size());
}

TEST_CASE_METHOD(FreshGraph, "In eager mode each call draws afresh, and setting the seed starts over") {
  const Scope eager = internal::enter({.graph = internal::build_context().graph, .eager = true});
  const auto draw = [] { return *random_normal({4}).static_value(); };
  set_random_seed(3);
  const Tensor first = draw();
  CHECK_FALSE(identical(draw(), first));
  set_random_seed(3);
  CHECK(identical(draw(), first));
}

TEST_CASE("A stream goes on from where it was saved") {
  internal::RandomState saved, restored;
  saved.reserve(40);
  restored.restore_state(saved.save_state());
  CHECK(restored.reserve(1) == 40);
  CHECK((restored.seed() == saved.seed() && restored.seed2() == saved.seed2()));
  CHECK_THAT(error_of([&] { restored.restore_state(Tensor(1)); }), ContainsSubstring("uint64 [3]"));
}

TEST_CASE_METHOD(FreshGraph, "A stream is the same across a carry of its counter") {
  const auto from = [](uint64_t low, uint64_t high, int count) {
    const Tensor key = std::vector<uint64_t>{5}, start = std::vector<uint64_t>{low, high};
    return add_operation({"StatelessRandomUniformV2", {{count}, key, start, 1}}).output();
  };
  const uint64_t word = uint64_t{1} << 32;
  CHECK(identical(computed(index(from(word - 21, 0, 164), {Slice{84}})), computed(from(word, 0, 80))));
  CHECK(identical(computed(index(from(UINT64_MAX - 20, 7, 164), {Slice{84}})), computed(from(0, 8, 80))));
}

TEST_CASE_METHOD(FreshGraph, "Stateless ops depend on their seed alone") {
  const Value seed = placeholder(int32, {2});
  const Value numbers = stack(
      {stateless_random_uniform({4}, seed), stateless_random_normal({4}, seed), stateless_truncated_normal({4}, seed)});
  const Session session;
  const auto draw = [&](int second) { return session.run(numbers, {{seed, Tensor({1, second})}}); };
  CHECK(identical(draw(2), draw(2)));
  CHECK_FALSE(identical(draw(2), draw(3)));
}

TEST_CASE_METHOD(FreshGraph, "Options set the range and the moments") {
  set_random_seed(1);
  const auto extremes = [](const Value& x) { return computed(stack({reduce_min(x), reduce_max(x)})); };
  CHECK(difference(extremes(random_uniform({9999}, {.minval = -2, .maxval = 6})), "[-2 6]", 1e-2) == "");
  CHECK(difference(extremes(random_uniform({999}, {.minval = 3, .maxval = 6, .dtype = int64})), "int64 [3 5]") == "");
  CHECK(difference(extremes(truncated_normal({9999}, {.mean = 1, .stddev = 3})), "[-5 7]", 1e-2) == "");
  const Value classes = multinomial(log(constant({{1.0, 3.0}})), 9999);
  CHECK(difference(computed(reduce_mean(cast(classes, float32))), "0.75", 1e-2) == "");
  CHECK(difference(computed(top_k(random_shuffle(range(4)), 4).values), "int32 [3 2 1 0]") == "");
  CHECK_THAT(error_of([] { random_uniform({1}, {.dtype = int32}); }), ContainsSubstring("need a maxval"));
}

TEST_CASE_METHOD(FreshGraph, "Variance scaling counts the fans of a convolution's filter") {
  set_random_seed(2);
  const auto scaled_variance = [](const Initializer& initializer, double fan) {
    return computed(reduce_mean(square(initializer({3, 3, 40, 120}, float32))) * fan);
  };
  CHECK(difference(scaled_variance(glorot_uniform_initializer(), 9 * 80), "1", 1e-2) == "");
  CHECK(difference(scaled_variance(glorot_normal_initializer(), 9 * 80), "1", 1e-2) == "");
  CHECK(difference(scaled_variance(he_uniform_initializer(), 9 * 40), "2", 1e-2) == "");
  CHECK(difference(scaled_variance(he_normal_initializer(), 9 * 40), "2", 1e-2) == "");
  using Options = VarianceScalingOptions;
  const Options options = {3, Options::Mode::fan_out, Options::Distribution::untruncated_normal};
  CHECK(difference(scaled_variance(variance_scaling_initializer(options), 9 * 120), "3", 1e-2) == "");
}

}  // namespace
}  // namespace engine::test
