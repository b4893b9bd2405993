// Graphs in TensorStream's YAML.
#include "engine/core/fail.h"
#include "test/io/support.h"

namespace engine::test {
namespace {

std::string node(const char* op, const char* name, const char* inputs, const std::string& attrs = "") {
  return internal::text("- :op: {}\n  :name: {}\n  :inputs: [{}]\n  :attrs:\n{}", op, name, inputs, attrs);
}

std::string value(const char* name, const char* type, const char* elements, const char* shape = "[]") {
  return node(":const", name, "",
              internal::text("    :data_type: {}\n    :shape: {}\n    :value: {}\n", type, shape, elements));
}

Graph read(const std::string& nodes) {
  const ScratchFolder folder;
  return read_file(folder.write("graph.yaml", "---\n" + nodes));
}

TEST_CASE("TensorStream's constants are lists, packed bytes or nested documents") {
  const Graph graph =
      read(value("list", ":float32", "[[1.5], [-.inf]]", "[2, 1]") +
           value("base64", ":float32", "!binary AACAPwAAAMA=", "[2]") +
           value("escaped", ":int32", R"("\x07\0\0\0")", "[1]") + value("same", ":int64", "3", "[2]") +
           value("words", ":string", R"("---\n- a\n- b\n")", "[2]") + value("is_on?", ":boolean", "true"));
  CHECK(difference(evaluate(graph, "list"), "[[1.5] [-inf]]") == "");
  CHECK(difference(evaluate(graph, "base64"), "[1 -2]") == "");
  CHECK(difference(evaluate(graph, "escaped"), "int32 [7]") == "");
  CHECK(difference(evaluate(graph, "same"), "int64 [3 3]") == "");
  CHECK(difference(evaluate(graph, "words"), "string [a b]") == "");
  CHECK(difference(evaluate(graph, "is_on_"), "bool 1") == "");
}

TEST_CASE("TensorStream's ops keep Ruby's arithmetic") {
  const Graph graph =
      read(value("n", ":int32", "[-7, 7]", "[2]") + value("two", ":int32", "2") + value("zero", ":int32", "0") +
           value("one", ":int32", "1") + value("x", ":float32", "[2.5, -0.5]", "[2]") + node(":div", "div", "n, two") +
           node(":round", "round", "x") + node(":mul", "mixed", "x, two") + node(":range", "range", "two, zero, one") +
           node(":sum", "total", "x, null") + node(":split", "halves", "x, two, zero") +
           node(":index", "half", "halves, one") + node(":index", "row", "x, one") +
           value("holds", ":boolean", "[false, true]", "[2]") + node(":case", "chosen", "holds, x, round, mixed") +
           value("Const", ":int32", "9"));
  for (const auto& [name, expected] : std::vector<std::pair<const char*, const char*>>{{"div", "int32 [-4 3]"},
                                                                                       {"round", "[3 -1]"},
                                                                                       {"mixed", "[5 -1]"},
                                                                                       {"range", "int32 [0 1]"},
                                                                                       {"total", "2"},
                                                                                       {"half", "[-0.5]"},
                                                                                       {"row", "-0.5"},
                                                                                       {"chosen", "[5 -1]"},
                                                                                       {"Const", "int32 9"}}) {
    CAPTURE(name);
    CHECK(difference(evaluate(graph, name), expected) == "");
  }
}

TEST_CASE("A TensorStream graph trains its variables") {
  const Graph graph =
      read(node(":variable_v2", "w", "", "    :data_type: :float32\n") + value("two", ":float32", "2.0") +
           node(":assign", "init", "w, two") + node(":apply_gradient_descent", "update", "w, two, two") +
           node(":flow_group", "train", "update"));
  const Session session(graph);
  session.run(*graph.operation("init"));
  session.run(*graph.operation("train"));
  CHECK(difference(session.run(graph.value("w")), "-2") == "");
}

TEST_CASE("A TensorStream node that cannot run fails only the run that needs it") {
  const Graph graph =
      read(value("x", ":float32", "1.0") + node(":save_ts", "save", "x") + value("short", ":int32", "[1, 2]", "[3]"));
  CHECK(difference(evaluate(graph, "x"), "1") == "");
  CHECK_FAILS(evaluate(graph, "save"), "TensorStream's op 'save_ts'");
  CHECK_FAILS(evaluate(graph, "short"), "2 values do not fit");
  CHECK_FAILS(read(node(":abs", "y", "x")), "line 4, column 13: no node before this one is named 'x'");
}

}  // namespace
}  // namespace engine::test
