// What plans, constants and variables hold on to.
#include <random>

#include "engine/engine.h"
#include "test/runtime/heap.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

constexpr int64_t kMegabyte = 1 << 20;

int64_t growth_in(const std::function<void()>& work) {
  const int64_t before = heap_bytes();
  work();
  return heap_bytes() - before;
}

TEST_CASE_METHOD(InGraph,
                 "A constant that is cast, transposed, split or dequantized is held once for all batch sizes") {
  const Value x = placeholder(float32, {-1, 512});
  const Value halves = constant(random_tensor(float16, {512, 512}, 1));
  const Value floats = constant(random_tensor(float32, {512, 1024}, 2));
  const Value bytes = constant(random_tensor(int8, {512, 512}, 3, -100, 100));
  const std::vector<Value> results = {
      matmul(x, cast(halves, float32)),
      matmul(x, transpose(cast(halves, float32))),
      matmul(x, split(floats, 2, 1)[1]),
      matmul(x, (cast(bytes, float32) - 3) * constant(random_tensor(float32, {512}, 4))),
      cast(matmul(cast(x, float16), halves), float32),
  };
  for (const Value& y : results) {
    const Callable run = session.compile({.feeds = {x}, .fetches = {reduce_sum(y)}});
    const Tensor expected = Session({.disabled_passes = {"fold"}}).run(y, {{x, random_tensor(float32, {7, 512}, 5)}});
    for (const int64_t batch : {1, 40}) run(Tensor(float32, {batch, 512}));
    // One more copy for each would be 38 MB.
    CHECK(growth_in([&] {
            for (int64_t batch = 2; batch < 40; ++batch) run(Tensor(float32, {batch, 512}));
          }) < 6 * kMegabyte);
    CHECK(difference(session.run(y, {{x, random_tensor(float32, {7, 512}, 5)}}), expected, 1e-3) == "");
  }
}

TEST_CASE_METHOD(InGraph, "Folded constants that differ in an attribute or a small input stay apart") {
  const Value table = constant(random_tensor(float32, {30, 30}, 1)), x = placeholder(float32, {-1});
  const Value rows = slice(table, {0, 0}, stack({index(shape(x), {0}), 30}));
  for (const int64_t count : {10, 20, 10}) {
    CHECK(session.run(rows, {{x, Tensor(float32, {count})}}).shape() == Shape{count, 30});
  }
  const Results results = session.run({.fetches = {cast(table, int32), cast(table, float64), table * 2, table * 3}});
  CHECK(results[0].dtype() == int32);
  CHECK(results[1].dtype() == float64);
  CHECK(results[2].values<float>()[0] != results[3].values<float>()[0]);
}

TEST_CASE_METHOD(InGraph, "Runs with different fetches share one arena") {
  const Value x = placeholder(float32, {512, 512});
  const Tensor data(float32, {512, 512});
  CHECK(growth_in([&] {
          for (int i = 0; i < 20; ++i) session.run(reduce_max(transpose(x + i), 0), {{x, data}});
        }) < 5 * kMegabyte);
}

TEST_CASE_METHOD(InGraph, "A variable shares its initial tensor, and an initializer keeps no working memory") {
  const Variable given = variable(Tensor(float32, {1024, 1024}));
  CHECK(growth_in([&] { session.run(given.initializer()); }) < kMegabyte);

  const Variable weights = variable(random_normal({1024, 1024}, {.stddev = 0.1}));
  const Value x = placeholder(float32, {8, 1024});
  const Operation step = train::Adam(0.01).minimize(reduce_sum(matmul(x, weights)), {.variables = {weights}});
  // The weights and two moments are 12 MB.
  CHECK(growth_in([&] { session.run(global_variables_initializer()); }) < 13 * kMegabyte);
  CHECK(growth_in([&] {
          for (int i = 0; i < 3; ++i) session.run(step, {{x, Tensor(float32, {8, 1024})}});
        }) < 5 * kMegabyte);
}

TEST_CASE_METHOD(InGraph, "The gradient through many slices needs no buffer for each") {
  const Value x = placeholder(float32, {64, 4096});
  std::vector<Value> sums;
  for (int row = 0; row < 64; ++row) {
    sums.push_back(reduce_sum(square(row % 2 == 0 ? index(x, {row}) : slice(x, {row, 0}, {1, 4096}))));
  }
  const Value gradient = gradients(add_n(sums), {x})[0];
  const Tensor data = random_tensor(float32, {64, 4096}, 1);
  CHECK(growth_in([&] { session.run(gradient, {{x, data}}); }) < 10 * kMegabyte);
  CHECK(difference(session.run(gradient, {{x, data}}), session.run(x * 2, {{x, data}})) == "");
}

TEST_CASE_METHOD(InGraph, "The gradient through random boxes, overlapping or not, is the same simplified and not") {
  std::mt19937 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const Value x = placeholder(float64, {5, 4, 6});
  const Tensor data = random_tensor(float64, {5, 4, 6}, 1);
  const Session plain({.disabled_passes = {"simplify"}});
  for (int trial = 0; trial < 40; ++trial) {
    Operands sums;
    for (int i = 0; i < 3 + trial % 12; ++i) {
      std::vector<int64_t> begin, end;
      for (const int64_t length : data.shape()) {
        const bool is_whole = random() % 3 == 0;
        begin.push_back(is_whole ? 0 : static_cast<int64_t>(random() % length));
        end.push_back(is_whole ? length : begin.back() + 1 + static_cast<int64_t>(random() % (length - begin.back())));
      }
      sums.emplace_back(reduce_sum(sin(strided_slice(x, begin, end, std::vector<int64_t>{1, 1, 1 + i % 5 / 4}) + i)));
    }
    const Value gradient = gradients(add_n(sums), {x})[0];
    CHECK(difference(session.run(gradient, {{x, data}}), plain.run(gradient, {{x, data}})) == "");
  }
}

TEST_CASE_METHOD(InGraph, "A cycle of hundreds of shapes is compiled once") {
  static int rules_run = 0;
  register_op({.signature = "CountsCompilations(x: float32) -> (y: float32)",
               .shape =
                   [](const OpContext&) {
                     ++rules_run;
                     return std::vector{Shape()};
                   },
               .kernel = [](const KernelContext& context) { context.output().values<float>()[0] = 0; }});
  const Value x = placeholder(float32, {-1});
  const Value y = add_operation({.type = "CountsCompilations", .inputs = {x}}).output();
  const Callable run = session.compile({.feeds = {x}, .fetches = {y}});
  const auto cycle = [&] {
    rules_run = 0;
    for (int64_t size = 1; size <= 300; ++size) run(Tensor(float32, {size}));
    return rules_run;
  };
  CHECK(cycle() >= 300);
  CHECK(cycle() == 0);
}

}  // namespace
}  // namespace engine::test
