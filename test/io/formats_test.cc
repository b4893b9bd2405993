// The three formats keep everything, and a file of any other kind is told apart.
#include "engine/io/graph_formats.h"
#include "test/io/support.h"

namespace engine::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using namespace std::string_literals;

constexpr GraphFormat kFormats[] = {GraphFormat::binary, GraphFormat::pbtxt, GraphFormat::yaml};

// All that a short form or a plain word could get wrong.
constexpr std::string_view kAwkward = R"(
node {
  name: "null" op: "Mystery" device: "/job:a b" experimental_debug_info { original_node_names: "caf\303\251" }
  attr { key: "words" value { list { s: ["true", "1.5", "", "~", "a: b", "# c", " d\n", "\377\000", "\357\277\276", "\302\205"] } } }
  attr { key: "not_a_type" value { s: "DT_FLOAT" } }
  attr { key: "floats" value { list { f: [1, -0, 1e-45, 3e38, -inf, nan, -nan] } } }
  attr { key: "extremes" value { list { i: [-9223372036854775808, 9223372036854775807] } } }
  attr { key: "mixed" value { list { i: 1 b: true } } }
  attr { key: "empty" value { list {} } }
  attr { key: "unset" value {} }
  attr { key: "future_type" value { type: 77 } }
  attr { key: "named" value { shape { dim { size: -1 name: "batch" } } } }
  attr { key: "any_rank" value { shape { unknown_rank: true } } }
  attr { key: "complex" value { tensor { dtype: DT_COMPLEX64 scomplex_val: [1, 2] } } }
  attr { key: "nan_bits" value { tensor { dtype: DT_FLOAT tensor_content: "\001\000\300\177" } } }
  attr { key: "call" value { func { name: "absent" attr { key: "T" value { placeholder: "U" } } } } }
}
node { name: "twice" op: "NoOp" input: "^null" attr { key: "_a" value { i: 1 } } attr { key: "_a" value { i: 2 } } }
node { name: "0x10" op: "Identity" input: "null:0" experimental_type { type_id: TFT_PRODUCT args { i: 0 } } }
library {
  function { signature { name: "unused" } arg_attr { key: 0 value {} } resource_arg_unique_id { key: 0 value: 0 } }
  gradient { function_name: "unused" gradient_func: "unused" }
}
versions { producer: 17 bad_consumers: 3 }
debug_info { files: "a.py" frames_by_id { key: 18446744073709551615 value { line: 0 } } }
)";

TEST_CASE("Each format keeps every byte, through import and export") {
  const std::string binary = internal::parse_graph_def(kAwkward).SerializeAsString();
  for (const GraphFormat format : kFormats) {
    const std::string file = as_graph_def(import_graph_def(binary), format);
    INFO(file);
    CHECK(as_graph_def(import_graph_def(file)) == binary);
  }
}

TEST_CASE("Fields of a newer TensorFlow survive in binary and YAML, and pbtxt refuses to lose them") {
  const std::string binary = internal::parse_graph_def(kAwkward).SerializeAsString() + "\x78\x05";
  const Graph graph = import_graph_def(as_graph_def(import_graph_def(binary), GraphFormat::yaml));
  CHECK(as_graph_def(graph) == binary);
  CHECK_FAILS(as_graph_def(graph, GraphFormat::pbtxt), "would lose");
}

TEST_CASE("write_graph writes readable YAML unless the name says otherwise, and read_file goes by content") {
  const Graph graph = program([] { placeholder(float32, {-1, 2}, "x") * constant({1.5F, 2.0F}, {.name = "w"}); });
  const ScratchFolder folder;
  for (const char* name : {"model", "new/model.pb", "model.pbtxt"})
    CHECK(write_graph(graph, folder.path(name)).empty());
  const std::string yaml = internal::read_bytes(folder.path("model"));
  CHECK_THAT(yaml, ContainsSubstring("  - name: x\n    op: Placeholder\n    attr:\n      dtype: DT_FLOAT\n"));
  CHECK_THAT(yaml, ContainsSubstring("tensor_shape: [2], tensor_content: [1.5, 2.0]"));
  CHECK(internal::read_bytes(folder.path("new/model.pb")) == as_graph_def(graph));

  const std::string text = internal::read_bytes(folder.path("model.pbtxt"));
  CHECK_THAT(text, Catch::Matchers::StartsWith("node {"));
  CHECK(as_graph_def(read_file(folder.write("text.pb", text))) == as_graph_def(graph));
  CHECK(as_graph_def(read_file(folder.write("marked.pb", "\xef\xbb\xbf# Note\r\n" + yaml))) == as_graph_def(graph));
}

TEST_CASE("write_graph names the ops that TensorFlow lacks") {
  register_op({.signature = "OnlyHere(x: float32) -> (y: float32)",
               .shape = [](const OpContext& context) { return std::vector{context.input_shape(0)}; },
               .kernel = [](const KernelContext&) {}});
  const Graph graph = program([] { -add_operation({"OnlyHere", {1.0F}}).output(); });
  CHECK(write_graph(graph, ScratchFolder().path("model.pb")) == std::vector<std::string>{"OnlyHere"});
}

TEST_CASE("A saved graph keeps its collections in order, and can be trained again") {
  const Graph graph = program([] {
    const Variable w = variable(0.0F, "w"), target = variable(4.0F, "target", {.trainable = false});
    identity(square(w - target), "loss");
    const std::vector<Value> halves = split({1, 2}, 2, 0, "halves");
    for (const Value& value : {halves[1], Value(w), halves[0]}) add_to_collection("mine", value);
  });
  for (const GraphFormat format : kFormats) {
    const Graph loaded = import_graph_def(as_graph_def(graph, format));
    CHECK(names_in(loaded, "mine") == "halves:1 w/read:0 halves:0");
    CHECK(names_in(loaded, kTrainableVariables) == "w/read:0");
    const Scope scope = loaded.as_default();
    const Operation step = train::GradientDescent(0.25).minimize(loaded.value("loss"));
    const Session session;
    session.run(global_variables_initializer());
    session.run(step);
    CHECK(session.run(loaded.value("loss")).item<float>() == 4);
  }
}

// These files are never written again: what a release wrote, every later one must open.
TEST_CASE("The stored samples of the first release open, run and train") {
  for (const char* name : {"release_1/graph.yaml", "release_1/graph.pb"}) {
    INFO(name);
    const Graph graph = read_file(sample(name));
    CHECK(as_graph_def(graph) == internal::read_bytes(sample("release_1/graph.pb")));
    CHECK(names_in(graph, kTrainableVariables) == "w/read:0");
    CHECK(difference(evaluate(graph, "power", {{"x", 2.0F}}), "256") == "");
    CHECK(difference(evaluate(graph, "magnitude", {{"x", -3.0F}}), "3") == "");
    CHECK(difference(evaluate(graph, "total"), "int32 604450") == "");
    CHECK(evaluate(graph, "bytes").item<std::string>() == "\xff\0text"s);
    const Session session(graph);
    session.run(*graph.operation("init"));
    session.run(*graph.operation("step"), {{"x", 4.0F}});
    CHECK(session.run(graph.value("w/read")).item<float>() == 2);
  }
}

TEST_CASE("A mistake in a text file is reported with its line") {
  CHECK_FAILS(import_graph_def("node {\n  nam: 'x'\n}"), "line 2");
  CHECK_FAILS(import_graph_def("node:\n  - nam: x"),
              "line 2, column 5: a NodeDef has no field 'nam'; the nearest are 'name'");
  CHECK_FAILS(import_graph_def("node:\n  - {name: x, name: y}"), "'name' is given twice");
  CHECK_FAILS(import_graph_def("node:\n  - attr: {T: DT_FLAOT}"), "'DT_FLAOT' is not a DataType");
  CHECK_FAILS(import_graph_def("node:\n  - attr: {N: }"), "a value is missing");
  CHECK_FAILS(import_graph_def("node:\n  - attr: {axes: [1, two]}"), "mixes values");
  CHECK_FAILS(import_graph_def("node:\n  - attr: {N: 9223372036854775808}"), "not a value of the type int64");
  CHECK_FAILS(import_graph_def("node:\n  - attr: {s: !!binary '*abc'}"), "base64");
  CHECK_FAILS(import_graph_def("node: []\n---\nnode: []"), "a second document");
}

TEST_CASE("YAML aliases work, but cannot nest or repeat without end") {
  const Graph graph = import_graph_def(
      "node:\n- {name: a, op: Placeholder, attr: &same {dtype: DT_BOOL}}\n- {name: b, op: Placeholder, attr: *same}");
  CHECK(graph.value("b").dtype() == boolean);
  CHECK_FAILS(import_graph_def("node:\n- experimental_type: &loop {args: [*loop]}"), "nested");
  std::string doubling = "node:\n- experimental_type: &t0 {}\n";
  for (int i = 0; i < 40; ++i) {
    const std::string last = "*t" + std::to_string(i);
    doubling += "- experimental_type: &t" + std::to_string(i + 1) + " {args: [" + last + ", " + last + "]}\n";
  }
  CHECK_FAILS(import_graph_def(doubling), "too many times");
}

TEST_CASE("A file that is not a graph gets a message that says what it is") {
  const std::string graph = as_graph_def(program([] { constant(std::vector<float>(3, 1.0F)); }));
  const std::pair<std::string, std::string> files[] = {
      {"", "empty"},
      {" \n# Nothing\n", "empty"},
      {graph.substr(0, graph.size() / 2), "cut short"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"},
      {"PK\3\4 config.json model.weights.h5", ".keras archive"},
      {"\x89HDF\r\n\x1a\n", "HDF5"},
      {"\x1c\0\0\0TFL3"s, "TensorFlow Lite"},
      {"\x08\x07\x12\x07pytorch", "ONNX"},
      {"\n\n<!DOCTYPE html>\n<html>", "web page"},
      {internal::read_bytes(sample("keras/saved_model.pb")), "give its folder"},
      {internal::read_bytes(sample("checkpoint/model.ckpt-7.index")), "weights but no graph"},
      {"Dear reader, this is no graph.", "not a graph"},
  };
  const ScratchFolder folder;
  for (const auto& file : files) {
    CHECK_FAILS(read_file(folder.write("model.pb", file.first)), file.second);
    CHECK_FAILS(read_file(folder.path("model.pb")), "model.pb: ");
  }
  CHECK_FAILS(read_file(folder.path("absent.pb")), "absent.pb: No such file");
  CHECK_FAILS(write_graph(Graph(), folder.path("model.pb/inside")), "cannot write");
}

}  // namespace
}  // namespace engine::test
