// Builds and runs the rows of the op table.
#include "test/ops/harness.h"

#include <fnmatch.h>

#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <map>
#include <sstream>

#include "engine/device/cpu.h"
#include "engine/ops/support.h"
#include "engine/variables.h"

namespace engine::test {
namespace {

std::vector<OpCase>& table() {
  static std::vector<OpCase> rows;
  return rows;
}

bool is_selected(const char* op) {
  const char* patterns = std::getenv("ENGINE_TEST_OPS");
  std::istringstream stream(patterns != nullptr ? patterns : "*");
  for (std::string pattern; std::getline(stream, pattern, ',');) {
    if (fnmatch(pattern.c_str(), op, 0) == 0) return true;
  }
  return false;
}

// An identity whose shape rule gives away only the rank.
Value hide_shape(const Value& value) {
  using namespace internal;
  if (op_registry().find("TestHideShape") == nullptr) {
    op_registry().add(
        {.signature = "TestHideShape<T: any>(input: T) -> (output: T)",
         .shape = [](ShapeContext& context) { context.set_output(Shape::unknown(context.input_shape(0).rank())); },
         .gradient = identity_gradient});
    const auto prepare = [](KernelSetup&) -> TensorKernel {
      return [](auto inputs, auto outputs) { outputs[0] = inputs[0]; };
    };
    for (const std::string& set : cpu_instruction_sets()) {
      cpu_kernels(set).add({.op = "TestHideShape", .prepare_tensors = prepare, .any_shape = true});
    }
  }
  return make_op("TestHideShape", {value});
}

}  // namespace

OpCases::OpCases(std::initializer_list<OpCase> rows) { table().insert(table().end(), rows); }

const std::vector<OpCase>& op_cases() { return table(); }

std::vector<Value> build_outputs(const OpCase& row, const std::vector<Value>& inputs) {
  if (row.build) return row.build(inputs);
  return add_operation({.type = row.op, .inputs = inputs, .attrs = row.attrs}).outputs();
}

BuiltCase::BuiltCase(const OpCase& row, Inputs kind, std::vector<Tensor> input_data) : data(std::move(input_data)) {
  if (data.empty()) data.assign(row.inputs.begin(), row.inputs.end());
  const Scope scope = graph.as_default();
  for (const Tensor& tensor : data) {
    if (kind == Inputs::constants) {
      inputs.push_back(constant(tensor));
      continue;
    }
    const Value fed =
        placeholder(tensor.dtype(), kind == Inputs::fed_any_size ? Shape::unknown(tensor.rank()) : tensor.shape());
    feeds.push_back({fed, tensor});
    inputs.push_back(kind == Inputs::dynamic_path ? hide_shape(fed) : fed);
  }
  outputs = build_outputs(row, inputs);
}

Results BuiltCase::run(const std::vector<Value>& fetches, const SessionOptions& options) const {
  const Scope scope = graph.as_default();
  const Session session(options);
  session.run(global_variables_initializer(), feeds);
  // An op without outputs is there for its effect.
  std::vector<Operation> targets;
  if (outputs.empty()) {
    for (const Operation& operation : graph.operations()) {
      if (operation.outputs().empty()) targets.push_back(operation);
    }
  }
  return session.run({.feeds = feeds, .fetches = fetches, .targets = targets});
}

void for_each_row(const std::function<void(const OpCase&)>& check) {
  std::map<std::string, int> rows_of;
  for (const OpCase& row : op_cases()) {
    const int number = ++rows_of[row.op];
    if (!is_selected(row.op)) continue;
    INFO("row " << number << " of " << row.op);
    CHECK_NOTHROW(check(row));
  }
}

void check_row(const OpCase& row, const std::function<std::vector<Tensor>()>& compute) {
  if (row.error != nullptr) {
    const std::string message = error_of(compute);
    INFO("expected '" << row.error << "' in: " << message);
    CHECK(message.find(row.error) != std::string::npos);
    return;
  }
  const std::vector<Tensor> results = compute();
  CHECK(results.size() == row.outputs.size());
  for (size_t i = 0; i < std::min(results.size(), row.outputs.size()); ++i) {
    INFO("output " << i);
    CHECK(difference(results[i], row.outputs[i]) == "");
  }
}

}  // namespace engine::test
