// The names, weights and refusals of ONNX files that we write.
#include <filesystem>

#include "engine/io/onnx/model_file.h"
#include "test/io/support.h"
#include "test/onnx/models.h"

namespace engine::test {
namespace {

namespace fs = std::filesystem;
using internal::read_bytes;

proto::onnx::ModelProto model_at(const std::string& path) { return internal::onnx::open_model(path)->model(); }

// Such as "x -> y z".
std::string ends_of(const std::string& path) {
  const proto::onnx::ModelProto model = model_at(path);
  std::string ends;
  for (const auto& input : model.graph().input()) ends += input.name() + ' ';
  ends += "->";
  for (const auto& output : model.graph().output()) ends += ' ' + output.name();
  return ends;
}

std::string ops_of(const std::string& path) {
  const proto::onnx::ModelProto model = model_at(path);
  std::string ops;
  for (const auto& node : model.graph().node()) ops += (ops.empty() ? "" : " ") + node.op_type();
  return ops;
}

Tensor run_file(const std::string& path, const std::string& output, const std::vector<Feed>& feeds) {
  const Graph graph = read_file(path);
  return Session(graph).run(graph.value(output), feeds);
}

struct Exporting {
  Graph graph;
  Scope scope = graph.as_default();
  Session session;
  ScratchFolder folder;
  std::string path = folder.path("model.onnx");
  Value x = placeholder(float32, {-1, 2}, "x");
};

TEST_CASE_METHOD(Exporting, "A graph's results are its outputs, with their gradients, and what they need its inputs") {
  const Value rate = placeholder_with_default(2.0F, {}, "rate"), y = multiply(square(x), rate, "y");
  static_cast<void>(placeholder(float32, {}, "unused"));
  summary::scalar("logged", reduce_sum(y, {}, {.name = "total"}));
  identity(gradients(y, {x})[0], "slope");
  write_graph(graph, path);
  CHECK(ends_of(path) == "x -> total slope");
  CHECK(difference(run_file(path, "slope", {{"x", parse_tensor("[[1 2]]")}}), "[[4 8]]") == "");

  write_onnx(session, path,
             {.inputs = {{rate, "factor"}, {x, "x", {3, -1}}}, .outputs = {y, {y, "again"}, {x, "echo"}}});
  CHECK(ends_of(path) == "factor x -> y again echo");
  CHECK(read_file(path).value("x").shape() == Shape{3, 2});
  write_onnx(session, path, {.inputs = {y}, .outputs = {graph.value("total")}});
  CHECK(ends_of(path) == "y -> total");
  CHECK_FAILS(write_onnx(session, path, {.outputs = {y, y}}), "two outputs have the name 'y'");
  CHECK_FAILS(write_onnx(session, folder.path("model.pb"), {.outputs = {y}}), "end the name in .onnx");
}

TEST_CASE_METHOD(Exporting, "An input of unknown rank gets the only one that its ops allow") {
  const Value image = placeholder(float32, Shape::unknown(), "image");
  write_onnx(session, path, {.outputs = {nn::max_pool(image * 2)}});
  CHECK(read_file(path).value("image").shape() == Shape::unknown(4));
}

TEST_CASE_METHOD(Exporting, "An input or output whose rank nothing tells is refused until it is given a shape") {
  const Value rate = placeholder(float32, Shape::unknown(), "rate"), y = multiply(x, rate, "y");
  CHECK_FAILS(write_onnx(session, path, {.outputs = {y}}), "does not tell that of the input 'rate'; give a shape");
  const Value squeezed = squeeze(x);
  CHECK_FAILS(write_onnx(session, path, {.outputs = {{squeezed, "z"}}}), "does not tell that of the output 'z'");
  CHECK_FAILS(write_onnx(session, path, {.outputs = {{x, "z", {-1, 3}}}}), "has the shape [?,2], not [?,3]");
  CHECK(fs::is_empty(folder.path("")));

  write_onnx(session, path, {.inputs = {{rate, "", Shape()}}, .outputs = {y, {squeezed, "z", {-1, 2}}}});
  const proto::onnx::ModelProto model = model_at(path);
  for (const auto& output : model.graph().output()) CHECK(output.type().tensor_type().shape().dim_size() == 2);
}

TEST_CASE("A 0 in a computed shape copies a length in every format, also for a reader that ignores our mark") {
  const Graph graph = OnnxGraph()
                          .input("x", float32, {-1, -1, -1})
                          .input("dims", int64, {2})
                          .node("Reshape", {"x", "dims"}, {"y"})
                          .output("y")
                          .import();
  const std::vector<Feed> feeds = {{"x", Tensor(float32, {2, 3, 4})}, {"dims", Tensor(std::vector<int64_t>{0, -1})}};
  const auto shape_in = [&](const Graph& model) { return Session(model).run(model.value("y"), feeds).shape(); };
  const std::string written = as_graph_def(graph, GraphFormat::pbtxt);
  const Graph again = import_graph_def(written);
  CHECK(again.operations().size() == graph.operations().size());
  CHECK(shape_in(again) == Shape{2, 12});

  std::string unmarked = as_graph_def(again, GraphFormat::pbtxt);
  unmarked.replace(unmarked.find("\"_zero_copies\""), 3, "\"_n");
  CHECK(shape_in(import_graph_def(unmarked)) == Shape{2, 12});

  const ScratchFolder folder;
  write_graph(again, folder.path("m.onnx"));
  CHECK(shape_in(read_file(folder.path("m.onnx"))) == Shape{2, 12});
}

TEST_CASE_METHOD(Exporting, "Variables are written with the values of a session, and never with their initial ones") {
  const Variable weights = variable(parse_tensor("[[1] [1]]"), "weights");
  const Value y = matmul(x, weights, {.name = "y"});
  CHECK_FAILS(write_graph(graph, path), "the value of the variable 'weights' is in a session");
  CHECK_FAILS(write_onnx(session, path), "'weights' has no value in the session");
  session.run(assign(weights, parse_tensor("[[2] [3]]")));
  CHECK_FAILS(write_onnx(session, path, {.outputs = {assign_add(weights, weights)}}), "cannot change variables");
  CHECK(fs::is_empty(folder.path("")));

  write_graph(freeze(session, {y}), path);
  CHECK(ops_of(path) == "MatMul");
  CHECK(difference(run_file(path, "weights", {}), "[[2] [3]]") == "");
}

TEST_CASE_METHOD(Exporting,
                 "All that ONNX lacks is listed at once, unless only a check needs it, and the old file stays") {
  folder.write("model.onnx", "old");
  const Value strange = lgamma(digamma(digamma(x, "first")), "last");
  const Value checked = cond(size(x) > 0, [&] { return matrix_solve(x, x); }, [&] { return x; });
  const std::string message = error_of([&] { write_onnx(session, path, {.outputs = {strange, checked}}); });
  for (const char* part : {"\n  Digamma (in 'first' and 1 more)", "\n  Lgamma (in 'last')", "MatrixSolve"}) {
    CHECK_THAT(message, Catch::Matchers::ContainsSubstring(part));
  }
  CHECK(read_bytes(path) == "old");

  const Scope after = control_dependencies({assert_that(reduce_all(strange > 0), {strange})});
  write_onnx(session, path, {.outputs = {abs(x)}});
  CHECK(ops_of(path) == "Abs");
}

TEST_CASE("A SavedModel keeps the names of its signature, frozen or not") {
  const ScratchFolder folder;
  const std::string path = folder.path("model.onnx");
  const SavedModel model = load_saved_model(sample("keras"));
  const Session session(model.graph);
  session.run(model.initializer);
  for (const Graph& graph : {model.graph, freeze(session, {model.signature().output("output_0")})}) {
    write_graph(graph, path);
    CHECK(ends_of(path) == "x -> output_0");
    CHECK(difference(run_file(path, "output_0", {{"x", parse_tensor("[[1 2] [1 2]]")}}), "[[7] [7]]") == "");
  }
}

TEST_CASE_METHOD(Exporting, "A fine-tuned model is written as its own nodes, over the files that it was read from") {
  const Value hidden = matmul(x, constant(Tensor(float32, {2, 600}), {.name = "wide"}));
  const Value y = reduce_sum(hidden + constant(Tensor(float32, {600}), {.name = "bias"}), 1, {.name = "y"});
  write_onnx(session, path, {.outputs = {y, negative(x, "other")}, .external_data = true});
  CHECK(fs::file_size(path + ".data") == 2 * 4096 + 600 * 4);
  proto::onnx::ModelProto marked = model_at(path);
  marked.set_producer_name("someone");
  folder.write("model.onnx", marked.SerializeAsString());

  const Graph imported = read_file(path, {.constants_to_variables = true});
  const Scope inside = imported.as_default();
  const Operation step =
      train::GradientDescent(1).minimize(reduce_sum(imported.value("y")), {.variables = {trainable_variables("bias")}});
  CHECK_FAILS(write_graph(imported, path), "is in a session");
  const Session tuning(imported);
  const std::vector<Feed> feeds = {{"x", parse_tensor("[[1 2]]")}};
  tuning.run(global_variables_initializer());
  tuning.run(step, feeds);
  const auto check_tuned = [&](const std::string& ends, const char* expected) {
    CHECK(model_at(path).producer_name() == "someone");
    CHECK(ends_of(path) == ends);
    CHECK(difference(run_file(path, "y", feeds), expected) == "");
  };
  write_onnx(tuning, path, {.external_data = true});
  check_tuned("x -> y other", "[-600]");
  tuning.run(step, feeds);
  write_graph(freeze(tuning, {imported.value("y")}), path);
  check_tuned("x -> y", "[-1200]");

  replace_onnx_weights(path, {{"bias", Tensor(std::vector<double>(600, 0.5))}}, path);
  check_tuned("x -> y", "[300]");
  CHECK_FAILS(replace_onnx_weights(path, {{"bias", 1.0F}}, path), "'bias' is float32 [600], and cannot take");
  CHECK_FAILS(replace_onnx_weights(path, {{"bais", 1.0F}}, path), "no initializer 'bais'; the nearest");

  write_onnx(tuning, path, {.outputs = {{imported.value("y") * 2, "twice"}}});
  CHECK(difference(run_file(path, "twice", feeds), "[-2400]") == "");
}

}  // namespace
}  // namespace engine::test
