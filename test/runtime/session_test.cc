// Feeding, fetching and failing.
#include "engine/array.h"
#include "engine/math.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

TEST_CASE_METHOD(InGraph, "Any value can be fed, and pruning stops there") {
  const Value x = placeholder(float32, {}, "x"), doubled = multiply(x, 2, "doubled"), y = doubled + 1;
  CHECK(session.run(y, {{x, 1.0F}}).item<float>() == 3);
  CHECK(session.run(y, {{doubled, 10.0F}}).item<float>() == 11);
  CHECK(session.run({.feeds = {{"x:0", 2.0F}}, .fetches = {"doubled", x}})[0].item<float>() == 4);

  const Value fallback = placeholder_with_default(5, {});
  CHECK(session.run(fallback * 2).item<int>() == 10);
  CHECK(session.run(fallback * 2, {{fallback, 1}}).item<int>() == 2);
}

TEST_CASE_METHOD(InGraph, "A Callable reads vectors in place, and follows changing shapes") {
  const Value x = placeholder(float32, {-1}, "x");
  const Callable total = session.compile({.feeds = {x}, .fetches = {reduce_sum(x * 2)}});
  // More shapes than the cache of plans holds, twice over.
  for (int size = 0; size < 200; ++size)
    CHECK(total(std::vector<float>(size % 100, 1))[0].item<int>() == size % 100 * 2);
  CHECK_FAILS(total(), "a tensor for each of its feeds ('x:0'), but was given 0");
  CHECK_FAILS(total(std::vector{1.0F})[1], "there is no result 1");
}

TEST_CASE_METHOD(InGraph, "Results belong to the caller") {
  const Value x = placeholder(float32, {}), fixed = constant(5.0);
  const Value y = x + 1;
  const Callable step = session.compile({.feeds = {x}, .fetches = {y, y, x, fixed}});
  const Results first = step(1.0F);
  const Tensor second = step(2.0F)[0];
  for (Tensor result : step(3.0F)) result.values<float>()[0] = -1;
  CHECK(step(4.0F)[3].item<float>() == 5);
  CHECK(first[0].item<float>() == 2);
  CHECK(first[1].item<float>() == 2);
  CHECK(first[0].data() != first[1].data());
  CHECK(first[2].item<float>() == 1);
  CHECK(second.item<float>() == 3);
}

TEST_CASE_METHOD(InGraph, "A bad feed or name says what is wrong, and the session goes on") {
  const Value x = placeholder(float32, {-1, 2}, "inputs/features"), y = reduce_sum(x);
  CHECK_FAILS(session.run(y), "'inputs/features' (float32 [?,2]) must be fed");
  CHECK_FAILS(session.run(y, {{x, {{1.0, 2.0}}}}), "is float32, but was fed float64");
  CHECK_FAILS(session.run(y, {{x, {1.0F, 2.0F}}}), "has shape [?,2], but was fed shape [2]");
  CHECK_FAILS(session.run(y, {{x, 1.0F}, {x, 1.0F}}), "fed twice");
  CHECK_FAILS(session.run({.fetches = {"features:0"}}), "the nearest are 'inputs/features'");
  CHECK_FAILS(session.run({.feeds = {{"inputs/feature", 1.0F}}}), "the nearest are 'inputs/features'");
  CHECK_FAILS(session.run({.fetches = {"inputs/features:1"}}), "has no output 1");
  CHECK(session.run(y, {{x, Tensor(std::vector{1.0F, 2.0F}, {1, 2})}}).item<float>() == 3);
}

TEST_CASE_METHOD(InGraph, "A failure in a run names the node, the real shapes and the line that built it") {
  const Value x = placeholder(int32), divisor = placeholder(int32);
  const std::string line = "session_test.cc:" + std::to_string(__LINE__ + 1);
  const Value y = floordiv(x, divisor, "share");
  const Callable step = session.compile({.feeds = {x, divisor}, .fetches = {y}});
  CHECK_FAILS(step(std::vector{1, 2}, std::vector{1, 2, 3}), "'share', op FloorDiv, input shapes [2], [3]");
  CHECK_FAILS(step(6, 0), line);
  CHECK_FAILS(session.run(group({y}), {{x, 6}, {divisor, 0}}), "'share'");
  CHECK(step(6, 3)[0].item<int>() == 2);
  CHECK(step(INT32_MIN, -1)[0].item<int>() == INT32_MIN);
}

TEST_CASE_METHOD(InGraph, "A size beyond memory is an error that names the node") {
  const Value count = placeholder(int64, {}), big = fill({count, count}, 1.0, "big");
  CHECK_FAILS(session.run(reduce_sum(big), {{count, int64_t{1} << 25}}), "'big'");
  CHECK_FAILS(session.run(big, {{count, int64_t{1} << 40}}), "too many elements");
  CHECK(session.run(reduce_sum(big), {{count, int64_t{3}}}).item<float>() == 9);
}

TEST_CASE_METHOD(InGraph, "One graph serves several sessions, and can grow after a run") {
  const Value one = constant(1);
  CHECK(session.run(one).item<int>() == 1);
  CHECK(session.run(one + 1).item<int>() == 2);
  CHECK(Session(graph).run(one + 2).item<int>() == 3);
}

TEST_CASE("A Callable outlives its session and its graph's handles") {
  Callable step;
  program([&] {
    const Value x = placeholder(int32);
    step = Session().compile({.feeds = {x}, .fetches = {x * x}});
  });
  CHECK(step(5)[0].item<int>() == 25);
}

TEST_CASE_METHOD(InGraph, "A missing device is an error, never a silent fallback") {
  CHECK(list_local_devices() == std::vector<std::string>{"/device:CPU:0"});
  CHECK_FAILS(Session({.device = "gpu"}), "the plugin libengine_cuda.so is missing");
  CHECK_FAILS(Session({.instruction_set = "sse9"}), "baseline");
  const Scope on_cpu = device("/cpu:0");
  CHECK(session.run(constant(1)).item<int>() == 1);
  const Scope on_gpu = device("/gpu:0");
  const Value placed = constant(1);
  CHECK_FAILS(session.run(placed), "'/gpu:0' is not available");
  const Scope anywhere = device("");
  const Scope beside = colocate_with(placed);
  CHECK(constant(2).operation().device() == "/gpu:0");
}

}  // namespace
}  // namespace engine::test
