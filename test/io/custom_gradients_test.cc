// A gradient rule that belongs to a node is the same after a file, or differentiating is refused.
#include "test/io/support.h"

namespace engine::test {
namespace {

using Values = std::vector<Value>;

// 3 * x, with the opposite gradient at every order.
Value reversed(const Value& x) {
  return custom_gradient({x}, 3 * x,
                         [](const Value& grad, const Values&, const Value&) { return Values{reversed(-grad)}; });
}

float slope(const Graph& graph, int order = 1) {
  const Scope scope = graph.as_default();
  Value y = graph.value("y");
  for (int i = 0; i < order; ++i) y = gradients(y, {graph.value("x")})[0];
  return evaluate(graph, y.name(), {{"x", 2.0F}}).item<float>();
}

Graph graph_of(const std::function<Value(const Value&)>& function) {
  return program([&] { identity(function(placeholder(float32, {}, "x")), "y"); });
}

Graph written_and_read(const Graph& graph) { return import_graph_def(as_graph_def(graph)); }

TEST_CASE("A custom gradient is the same after each format, a second writing, and freezing") {
  const Graph graph = graph_of(reversed);
  const ScratchFolder folder;
  for (const char* name : {"m.pb", "m.pbtxt", "m.yaml"}) {
    CHECK(write_graph(graph, folder.path(name)).empty());
    CHECK(slope(read_file(folder.path(name))) == -3);
    CHECK(slope(written_and_read(read_file(folder.path(name)))) == -3);
  }
  CHECK(as_graph_def(graph) == as_graph_def(graph));
  CHECK(slope(freeze(Session(graph), {graph.value("y")})) == -3);
  CHECK(slope(graph) == -3);
}

TEST_CASE("A custom gradient in a file gets its inputs and output, and can be differentiated again") {
  const Graph graph = graph_of([](const Value& x) {
    return custom_gradient({constant(7), x, variable(5.0F)}, x * x,
                           [](const Value& grad, const Values& in, const Value& out) {
                             return Values{Value(), grad * in[2] * out, Value()};
                           });
  });
  for (const Graph& each : {written_and_read(graph), graph}) {
    CHECK(slope(each) == 5 * 4);
    CHECK(slope(each, 2) == 5 * 5 * 4);
  }
}

TEST_CASE("A custom gradient inside a branch or a loop is the same after a file") {
  const Graph graph = graph_of([](const Value& x) {
    const Value branched = cond(x > 0, [&] { return reversed(x); }, [&] { return x; });
    return while_loop([](const Values& v) { return v[0] < 2; },
                      [](const Values& v) -> Values { return {v[0] + 1, reversed(v[1])}; }, {0, branched})[1];
  });
  CHECK(slope(written_and_read(graph)) == -27);
  CHECK(slope(graph) == -27);
  CHECK(slope(written_and_read(graph)) == -27);
}

TEST_CASE("A rule that a file cannot hold leaves a graph that runs, but refuses its gradient") {
  Value factor;
  const Graph graph = graph_of([&](const Value& x) {
    factor = variable(-3.0F);
    return custom_gradient({x}, 3 * x,
                           [&](const Value& grad, const Values&, const Value&) { return Values{grad * factor}; });
  });
  const Graph read = written_and_read(graph);
  CHECK(evaluate(read, "y", {{"x", 2.0F}}).item<float>() == 6);
  CHECK_FAILS(slope(read), "had a custom gradient");
  CHECK(slope(graph) == -3);
}

TEST_CASE("The gradient rules in TensorFlow's files are followed or refused, never ignored") {
  const auto with = [](const std::string& rest) {
    return import_graph_def("node:\n- {name: x, op: Placeholder, attr: {dtype: DT_FLOAT}}\n" + rest);
  };
  CHECK(slope(with("- {name: y, op: Round, input: [x], attr: {_gradient_op_type: Identity}}")) == 1);
  CHECK_FAILS(slope(with("- {name: y, op: Relu, input: [x], attr: {_gradient_op_type: Guided}}")), "'Guided'");

  const std::string custom = "- {name: y, op: IdentityN, input: [f, x], attr: {_gradient_op_type: CustomGradient-7}}\n";
  CHECK_FAILS(slope(with(custom + "- {name: f, op: Mul, input: [x, x]}")), "had a custom gradient");
  const Graph silu = with(custom + "- {name: f, op: Mul, input: [x, s]}\n- {name: s, op: Sigmoid, input: [x]}");
  CHECK(difference(slope(silu), "1.0907842") == "");

  CHECK(slope(with(R"(- {name: y, op: f, input: [x]}
library:
  gradient: [{function_name: f, gradient_func: df}]
  function:
    - signature: {name: f, input_arg: [{name: a, type: DT_FLOAT}], output_arg: [{name: r, type: DT_FLOAT}]}
      ret: {r: a}
    - signature:
        name: df
        input_arg: [{name: a, type: DT_FLOAT}, {name: g, type: DT_FLOAT}]
        output_arg: [{name: r, type: DT_FLOAT}]
      node_def: [{name: out, op: Sub, input: [g, a]}]
      ret: {r: "out:z:0"}
)")) == -1);
}

}  // namespace
}  // namespace engine::test
