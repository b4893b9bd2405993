// Building graphs: names, scopes, literals, and errors that cite the caller.
#include <sstream>
#include <thread>

#include "engine/array.h"
#include "engine/math.h"
#include "test/support/engine_test.h"

namespace engine::test {
namespace {

TEST_CASE_METHOD(InGraph, "A name defaults to the op, takes the scope, and gets a suffix on a clash") {
  CHECK(constant(1).name() == "Const:0");
  CHECK(constant(1).name() == "Const_1:0");
  for (const char* expected : {"layer/x:0", "layer_1/x:0"}) {
    const Scope layer = name_scope("layer");
    CHECK(placeholder(float32, {}, "x").name() == expected);
  }
  const Scope again = name_scope("layer/");
  CHECK(placeholder(float32, {}, "x").name() == "layer/x_1:0");
  CHECK_FAILS(placeholder(float32, {}, "a:b"), "cannot hold ':'");
}

TEST_CASE_METHOD(InGraph, "Operations are found by name, and know their neighbours and attributes") {
  const Value x = placeholder(float32, {2}, "x");
  const Operation sum = add_operation({.type = "AddN", .inputs = {x, x, x}});
  CHECK(graph.operation("AddN") == sum);
  CHECK_FALSE(graph.operation("absent"));
  CHECK(graph.value("x").same_as(x));
  CHECK(sum.inputs() == std::vector{x, x, x});
  CHECK(x.consumers() == std::vector{sum});
  CHECK(sum.attr("N")->as<int64_t>() == 3);
  CHECK(sum.attr("T")->as<DType>() == float32);
  CHECK_FALSE(sum.attr("absent"));
  CHECK_FAILS(sum.output(1), "has no output 1");
  CHECK_FAILS(add_operation({.type = "Addn"}), "the nearest are 'Add', 'AddN'");
  CHECK_FAILS(add_operation({.type = "Neg", .inputs = {x}, .attrs = {{"fast", true}}}), "'fast'");
  CHECK_FAILS(add_operation({.type = "Neg", .inputs = {x, x}}), "2 inputs do not fit");
}

TEST_CASE_METHOD(InGraph, "A literal takes the type of the other operand") {
  CHECK((placeholder(float64) + 1).dtype() == float64);
  CHECK((2.0 * placeholder(int64)).dtype() == int64);
  CHECK((placeholder(float16) * 0.5).dtype() == float16);
  CHECK(session.run(constant(0, {.dtype = float64}) + 0.1).item<double>() == 0.1);
  CHECK(constant(1.5).dtype() == float32);
  CHECK(constant({1, 2.5}).dtype() == float32);
  CHECK(constant(int64_t{1} << 40).dtype() == int64);
  CHECK_FAILS(placeholder(int32) * 0.5, "0.5 cannot be converted to int32");
  CHECK_FAILS(placeholder(uint8) + 256, "256 cannot be converted to uint8");
  CHECK_FAILS(placeholder(uint32) + -1, "-1 cannot be converted to uint32");
}

TEST_CASE_METHOD(InGraph, "Ragged lists and mixed types fail") {
  CHECK_FAILS(constant({{1, 2}, {3}}), "ragged");
  CHECK_FAILS(constant({1, "a"}), "1 cannot be converted to string");
  CHECK_FAILS(constant({1, true}), "mixes int32 with bool");
  CHECK_FAILS(placeholder(float32) + placeholder(float64), "has type float64, but float32 is needed");
  CHECK_FAILS(placeholder(float32) + Tensor(1.0), "has type float64");
  CHECK_FAILS(convert_to_tensor(placeholder(int32), float32), "cast() converts");
  CHECK_FAILS(Value() + 1, "an empty Value");
}

TEST_CASE_METHOD(InGraph, "A constant does not follow later changes to its tensor") {
  Tensor data({1.0F, 2.0F});
  const Value sum = constant(data) + data;
  data.values<float>()[0] = 100;
  CHECK(difference(session.run(sum), "[2 4]") == "");
}

TEST_CASE_METHOD(InGraph, "An error names the node, the op, the shapes and the caller's line") {
  const Value a = placeholder(float32, {2, 3}), b = placeholder(float32, {4});
  const Scope model = name_scope("model");
  const int line = __LINE__ + 2;
  try {
    const Value never = a * b;
    FAIL("it built " << never);
  } catch (const Error& error) {
    CHECK(error.code() == ErrorCode::invalid_argument);
    CHECK(error.site().node == "model/Mul");
    CHECK(error.site().op == "Mul");
    CHECK(error.site().input_shapes == std::vector<Shape>{{2, 3}, {4}});
    CHECK(error.site().file == __FILE__);
    CHECK(error.site().line == line);
  }
  // A builder that makes several nodes cites the caller too, not the library.
  CHECK_FAILS(reduce_logsumexp(a, 5), "building_test.cc:" + std::to_string(__LINE__));
}

TEST_CASE_METHOD(InGraph, "Shapes are known as far as shape arithmetic allows") {
  const Value x = placeholder(float32, {-1, 4, 5});
  const std::vector<Value> dims = unstack(shape(x));
  CHECK(reshape(x, {dims[0], dims[2], dims[1]}).shape() == Shape{-1, 5, 4});
  CHECK((dims[1] * dims[2]).static_value()->item<int>() == 20);
  CHECK_FALSE(dims[0].static_value());
}

TEST_CASE_METHOD(InGraph, "Collections keep their order and can be filtered by scope") {
  const Value a = constant(1, {.name = "net/a"}), b = constant(1, {.name = "network/b"});
  add_to_collection("losses", a);
  add_to_collection("losses", b);
  CHECK(get_collection("losses") == std::vector{a, b});
  CHECK(get_collection("losses", "net") == std::vector{a});
  CHECK(get_collection("absent").empty());
}

TEST_CASE_METHOD(InGraph, "An operation joins the graph of its inputs, and graphs do not mix") {
  Value elsewhere;
  const Graph other = program([&] { elsewhere = constant(1.0); });
  CHECK((elsewhere + 1).graph() == other);
  CHECK(graph.operations().empty());
  CHECK_FAILS(elsewhere + constant(1.0), "another graph");
  CHECK_FAILS(session.run(elsewhere), "not in the session's graph");
}

TEST_CASE("A handle keeps its graph alive after a reset") {
  const Value kept = constant(7);
  reset_default_graph();
  CHECK(get_default_graph().operations().empty());
  CHECK(Session(kept.graph()).run(kept).item<int>() == 7);
}

TEST_CASE_METHOD(InGraph, "Scopes belong to their thread") {
  const Scope outer = name_scope("outer");
  std::string name;
  std::thread([&] { program([&] { name = constant(1).name(); }, graph); }).join();
  CHECK(name == "Const:0");
}

TEST_CASE_METHOD(InGraph, "Streaming a node shows its op, name, type and shape") {
  std::ostringstream out;
  out << placeholder(float32, {-1, 3}, "x");
  CHECK(out.str() == "Placeholder 'x:0' float32 [?,3]");
}

}  // namespace
}  // namespace engine::test
