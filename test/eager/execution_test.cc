// Operations and variables in eager mode.
#include <sstream>
#include <thread>

#include "engine/array.h"
#include "engine/core/object.h"
#include "engine/graph/build.h"
#include "engine/math.h"
#include "engine/optimizers.h"
#include "engine/random.h"
#include "engine/schedules.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

using internal::identical;

TEST_CASE_METHOD(Eagerly, "Operations run at once and add nothing to the graph") {
  CHECK(executing_eagerly());
  CHECK(difference(eval(reduce_sum(constant({1.0, 2.0}) * 3)), "9") == "");
  CHECK(get_default_graph().operations().empty());
}

TEST_CASE_METHOD(Eagerly, "Eager mode pauses inside a graph, where an eager value is a constant") {
  const Value three = constant(1.0) + 2;
  const Variable eager_variable = variable(1.0);
  {
    const Scope inside = Graph().as_default();
    CHECK_FALSE(executing_eagerly());
    CHECK(difference(Session().run(three * 2), "6") == "");
    CHECK_FAILS(eval(three * 2), "has data only in Session::run");
    CHECK_FAILS(eager_variable + 1, "made in eager mode");
    CHECK(difference(eval(eager_variable), "1") == "");
  }
  CHECK(executing_eagerly());
  disable_eager_execution();
  CHECK_FALSE(executing_eagerly());
}

TEST_CASE_METHOD(Eagerly, "Streaming a value or a variable shows its data") {
  std::ostringstream shown;
  shown << constant({1, 2}) << variable(7);
  CHECK(shown.str() == to_string(Tensor{1, 2}) + to_string(Tensor(7)));
}

TEST_CASE_METHOD(Eagerly, "Writing to what eval gave changes nothing else") {
  const Variable numbers = variable({1.0, 2.0});
  const Value before = numbers.read();
  eval(numbers).values<float>()[0] = 9;
  eval(before).values<float>()[1] = 9;
  (void)assign_add(numbers, {1, 1});
  CHECK(difference(eval(before), "[1 2]") == "");
  CHECK(difference(eval(numbers), "[2 3]") == "");
}

TEST_CASE_METHOD(Eagerly, "An error cites the call that failed, not an earlier one like it") {
  const Value table = constant({1, 2});
  gather(table, 1);
  CHECK_FAILS(gather(table, 2), "execution_test.cc:" + std::to_string(__LINE__));
  CHECK_FAILS(placeholder(float32), "needs a graph");
  CHECK_FAILS(add_operation({"Switch", {table, true}}), "needs a graph");
}

TEST_CASE_METHOD(Eagerly, "Calls that differ only in a constant input or an attribute get their own kernels") {
  const Value x = constant({{1, 2}, {3, 4}});
  CHECK(difference(eval(reduce_sum(x, 0)), "int32 [4 6]") == "");
  CHECK(difference(eval(reduce_sum(x, 1)), "int32 [3 7]") == "");
  CHECK(difference(eval(reduce_sum(x, 1, {.keepdims = true})), "int32 [[3] [7]]") == "");
  CHECK(difference(eval(pow(x, 2)), "int32 [[1 4] [9 16]]") == "");
  CHECK(difference(eval(pow(x, 3)), "int32 [[1 8] [27 64]]") == "");
  // Both are computed in int32.
  CHECK(difference(eval(reduce_max(Tensor(int8, {0}))), "int8 -128") == "");
  CHECK(difference(eval(reduce_max(Tensor(int16, {0}))), "int16 -32768") == "");
}

TEST_CASE_METHOD(Eagerly, "Variables are listed, under distinct names, for as long as they are in use") {
  const Variable first = variable(1.0, "w");
  {
    const Variable second = variable(2.0, "w", {.trainable = false});
    CHECK(second.name() == "w_1");
    CHECK(global_variables() == std::vector{first, second});
    CHECK(trainable_variables() == std::vector{first});
  }
  CHECK(global_variables() == std::vector{first});
  const Variable step = train::get_or_create_global_step();
  CHECK(train::get_or_create_global_step().same_as(step));
}

TEST_CASE_METHOD(Eagerly, "A variable that an optimizer has updated is freed with its last handle") {
  std::weak_ptr<internal::Object> storage;
  for (int round = 0; round < 3; ++round) {
    const Variable w = variable({1.0, 2.0});
    train::Momentum(0.5, 0.9).apply_gradients({{constant({2.0, 2.0}), w}});
    CHECK(difference(eval(w), "[0 1]") == "");
    storage = *static_cast<const internal::ObjectPointer*>(eval(w.handle()).data());
  }
  CHECK(storage.expired());
}

TEST_CASE_METHOD(Eagerly, "An op with a seed draws the stream that it draws in a graph") {
  set_random_seed(1);
  const Graph graph = program([] {
    set_random_seed(1);
    identity(random_normal({3}, {.seed = 5}), "drawn");
  });
  const Session session(graph);
  for (int draw = 0; draw < 2; ++draw) {
    CHECK(identical(eval(random_normal({3}, {.seed = 5})), session.run(graph.value("drawn"))));
  }
}

TEST_CASE_METHOD(Eagerly, "Threads compute on shared values and variables at once") {
  const Variable total = variable(0);
  const Value one = constant(1);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      enable_eager_execution();
      for (int step = 0; step < 200; ++step) (void)assign_add(total, one * one);
    });
  }
  threads.clear();
  CHECK(eval(total).item<int>() == 800);
}

}  // namespace
}  // namespace engine::test
