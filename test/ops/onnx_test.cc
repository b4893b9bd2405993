// Rows of the op table, with their gradients, as ONNX files.
#include <unistd.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "engine/core/files.h"
#include "engine/gradients.h"
#include "engine/graph/registry.h"
#include "engine/graph_files.h"
#include "engine/inputs.h"
#include "engine/io/onnx/export/writers.h"
#include "engine/math.h"
#include "engine/onnx_export.h"
#include "test/ops/harness.h"

namespace engine::test {
namespace {

// What is left open in the file.
enum class Open { values, sizes, sizes_and_settings };

// A setting is an input that decides shapes, such as an axis.
bool is_setting(const OpCase& row, size_t index) {
  const internal::OpDef* def = internal::op_registry().find(row.op);
  if (row.build || def == nullptr) return !is_floating(row.inputs[index].dtype());
  return internal::input_args(*def, row.attrs, row.inputs.size())[index]->is_const;
}

struct Exported {
  NamedTensors inputs, outputs;
  std::string refusal;
};

Exported export_row(const OpCase& row, Open open, bool with_gradients, const std::string& path) {
  const Graph graph;
  const Scope scope = graph.as_default();
  Exported exported;
  std::vector<Value> inputs, xs;
  std::vector<Feed> feeds;
  for (size_t i = 0; i < row.inputs.size(); ++i) {
    const Tensor& data = row.inputs[i];
    if (open != Open::sizes_and_settings && is_setting(row, i)) {
      inputs.push_back(constant(data));
      continue;
    }
    const bool is_fixed = open == Open::values || is_setting(row, i);
    const std::string name = "input_" + std::to_string(i);
    inputs.push_back(placeholder(data.dtype(), is_fixed ? data.shape() : Shape::unknown(data.rank()), name));
    feeds.push_back({inputs.back(), exported.inputs[name] = data});
    if (is_floating(data.dtype())) xs.push_back(inputs.back());
  }
  std::vector<Value> results = build_outputs(row, inputs), ys = results;
  std::erase_if(ys, [](const Value& y) { return !is_floating(y.dtype()); });
  if (with_gradients) {
    if (xs.empty() || ys.empty() || row.derivatives == Derivatives::not_smooth) return {.refusal = "no gradient"};
    // Squares, so that each element's gradient is its own.
    for (Value& y : ys) y = y * y;
    results = gradients(ys, xs, {.missing = MissingGradient::zeros});
  }
  const Session session;
  session.run(global_variables_initializer(), feeds);
  OnnxOptions options;
  for (const Value& result : results)
    options.outputs.emplace_back(result, "output_" + std::to_string(options.outputs.size()));
  // A few rows leave the rank of a result to the run once their sizes are unknown.
  for (OnnxValue& output : options.outputs) {
    const bool is_tensor = output.value.dtype() != DType::variant && output.value.dtype() != DType::resource;
    if (output.value.shape().has_rank() || !is_tensor) continue;
    output.shape = Shape::unknown(session.run(output.value, feeds).rank());
  }
  try {
    write_onnx(session, path, options);
  } catch (const Error& error) {
    const bool is_refusal = error.code() == ErrorCode::unimplemented ||
                            error.code() == ErrorCode::failed_precondition ||
                            error.cause().find("cannot change variables") != std::string::npos ||
                            error.cause().find("is not a tensor") != std::string::npos;
    if (!is_refusal) throw;
    return {.refusal = error.cause()};
  }
  const Results values = session.run({.feeds = feeds, .fetches = results});
  for (size_t i = 0; i < values.size(); ++i) exported.outputs[options.outputs[i].name] = values[i];
  return exported;
}

bool has_results(const OpCase& row) { return row.error == nullptr && !row.outputs.empty(); }

// What these rows show holds in a file only if their sizes are fixed, as docs/onnx.md says.
bool needs_fixed_sizes(const std::string& name) {
  return name == "Conv2D-6" || name == "StatelessWhile-6" || name == "Equal-5" || name == "NotEqual-3";
}

// The gradient would convolve over an empty batch, which our own convolution refuses, or pad for 2^31 taps.
bool is_degenerate(const std::string& name) {
  return name == "Conv2D-8" || name == "Conv2DBackpropFilter-2" || name == "MaxPool-6";
}

bool is_random(const OpCase& row) { return std::string_view(row.op).starts_with("Random"); }

TEST_CASE("An op that can be written as ONNX gives its values and gradients when the file is read") {
  const std::string path = std::filesystem::temp_directory_path() / ("engine-op-" + std::to_string(getpid()) + ".onnx");
  std::map<std::string, bool> was_written;
  std::map<std::string, int> rows_of;
  for_each_row([&](const OpCase& row) {
    const std::string row_name = internal::text("{}-{}", row.op, ++rows_of[row.op]);
    if (!has_results(row) || is_degenerate(row_name)) return;
    for (const bool with_gradients : {false, true}) {
      Exported exported =
          export_row(row, needs_fixed_sizes(row_name) ? Open::values : Open::sizes, with_gradients, path);
      if (!exported.refusal.empty()) exported = export_row(row, Open::values, with_gradients, path);
      was_written[row.op] |=
          exported.refusal.empty() || exported.refusal.find("several diagonals") != std::string::npos;
      if (!exported.refusal.empty() || is_random(row)) continue;
      const Graph graph = read_file(path);
      std::vector<Feed> feeds;
      for (const auto& [name, tensor] : exported.inputs) {
        if (graph.operation(name)) feeds.push_back({name, tensor});
      }
      const Session session(graph);
      for (const auto& [name, tensor] : exported.outputs) {
        INFO((with_gradients ? "gradient " : "") << name);
        CHECK(difference(session.run(graph.value(name), feeds), tensor) == "");
      }
    }
  });
  std::filesystem::remove(path);
  for (const auto& [op, written] : was_written) {
    INFO("no row of " << op << " could be written");
    CHECK((written || internal::onnx_export::writers().find(op) == nullptr));
  }
}

// test/interop runs this hidden case, and then has ONNX Runtime run what it wrote.
TEST_CASE("Write each row as ONNX, with its data, to the folder ENGINE_TEST_EXPORTS", "[.onnx_exports]") {
  const char* folder = std::getenv("ENGINE_TEST_EXPORTS");
  REQUIRE(folder != nullptr);
  std::map<std::string, int> rows_of;
  for_each_row([&](const OpCase& row) {
    const int number = ++rows_of[row.op];
    if (!has_results(row)) return;
    for (const auto& [open, kind] :
         {std::pair(Open::values, "fixed"), {Open::sizes, "sizes"}, {Open::sizes_and_settings, "settings"}}) {
      if (open != Open::values && needs_fixed_sizes(internal::text("{}-{}", row.op, number))) continue;
      for (const bool with_gradients : {false, true}) {
        const std::string stem =
            internal::text("{}/{}-{}-{}{}", folder, row.op, number, kind, with_gradients ? "-gradients" : "");
        Exported exported = export_row(row, open, with_gradients, stem + ".onnx");
        exported.inputs.merge(exported.outputs);
        if (exported.refusal.empty()) {
          write_npz(exported.inputs, stem + ".npz");
        } else if (exported.refusal != "no gradient") {
          internal::write_bytes(stem + ".refused", {exported.refusal});
        }
      }
    }
  });
}

}  // namespace
}  // namespace engine::test
