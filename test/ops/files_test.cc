// Every row of the op table gives its values after a trip through each file format.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <map>

#include "engine/gradients.h"
#include "engine/graph_files.h"
#include "engine/inputs.h"
#include "engine/variables.h"
#include "test/ops/harness.h"

namespace engine::test {
namespace {

std::vector<Tensor> run_after_trip(const OpCase& row, GraphFormat format) {
  BuiltCase built(row, Inputs::fed);
  const std::string file = as_graph_def(built.graph, format);
  built.graph = import_graph_def(file);
  CHECK(as_graph_def(built.graph, format) == file);
  for (Value& output : built.outputs) output = built.graph.value(output.name());
  for (size_t i = 0; i < built.feeds.size(); ++i) built.feeds[i].value = built.inputs[i].name();
  const Results results = built.run(built.outputs);
  return {results.begin(), results.end()};
}

TEST_CASE("Ops give their values after export and import, in each format") {
  for (const GraphFormat format : {GraphFormat::binary, GraphFormat::pbtxt, GraphFormat::yaml}) {
    INFO("format " << static_cast<int>(format));
    for_each_row([&](const OpCase& row) {
      if (row.error == nullptr) check_row(row, [&] { return run_after_trip(row, format); });
    });
  }
}

// test/interop runs this hidden case, and then has TensorFlow run what it wrote.
TEST_CASE("Write each row, with its gradients, to the folder ENGINE_TEST_EXPORTS", "[.exports]") {
  const char* folder = std::getenv("ENGINE_TEST_EXPORTS");
  REQUIRE(folder != nullptr);
  std::map<std::string, int> rows_of;
  for_each_row([&](const OpCase& row) {
    if (row.error != nullptr || row.outputs.empty()) return;
    const Graph graph = program([&] {
      std::vector<Value> inputs;
      for (const Tensor& input : row.inputs) inputs.push_back(placeholder_with_default(input, input.shape()));
      std::vector<Value> results = build_outputs(row, inputs), ys = results;
      const auto is_discrete = [](const Value& value) { return !is_floating(value.dtype()); };
      std::erase_if(inputs, is_discrete);
      std::erase_if(ys, is_discrete);
      if (!ys.empty() && !inputs.empty() && row.derivatives != Derivatives::not_smooth) {
        std::ranges::copy(gradients(ys, inputs, {.missing = MissingGradient::zeros}), std::back_inserter(results));
      }
      for (const Value& result : results) identity(result, "exported_result");
      (void)group({global_variables_initializer()}, "exported_init");
    });
    const std::string path = std::string(folder) + '/' + row.op + '-' + std::to_string(++rows_of[row.op]) + ".pb";
    // The compiler's own ops, which TensorFlow lacks, begin with an underscore.
    CHECK(write_graph(graph, path).empty() == (row.op[0] != '_'));
  });
}

}  // namespace
}  // namespace engine::test
