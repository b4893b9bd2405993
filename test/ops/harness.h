// What the checks of the op table have in common.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/session.h"
#include "test/ops/op_case.h"

namespace engine::test {

// How a row's inputs enter its graph.
enum class Inputs {
  constants,
  fed,           // Placeholders of the inputs' shapes.
  fed_any_size,  // Placeholders of known rank only.
  dynamic_path,  // Behind an op that hides their shapes from the compiler too.
};

// A row, built in a graph of its own.
struct BuiltCase {
  BuiltCase(const OpCase& row, Inputs kind, std::vector<Tensor> input_data = {});

  // In a new session, after initializing the variables.
  Results run(const std::vector<Value>& fetches, const SessionOptions& options = {}) const;

  Graph graph;
  std::vector<Tensor> data;
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  std::vector<Feed> feeds;
};

// The outputs of a row, from its inputs, in the current graph.
std::vector<Value> build_outputs(const OpCase& row, const std::vector<Value>& inputs);

// Calls `check` on each row that ENGINE_TEST_OPS selects, and reports what it throws as a failure of that row.
void for_each_row(const std::function<void(const OpCase&)>& check);

// Checks that `compute` gives the row's outputs, or fails with its error.
void check_row(const OpCase& row, const std::function<std::vector<Tensor>()>& compute);

}  // namespace engine::test
