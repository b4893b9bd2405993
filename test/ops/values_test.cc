// Every row of the op table gives its values, and every op has a row.
#include <catch2/catch_test_macros.hpp>
#include <set>

#include "engine/graph/function.h"
#include "engine/graph/graph_data.h"
#include "engine/ops/support.h"
#include "test/ops/harness.h"

namespace engine::test {
namespace {

void check_values(Inputs kind, const SessionOptions& options = {}) {
  for_each_row([&](const OpCase& row) {
    check_row(row, [&] {
      const BuiltCase built(row, kind);
      const Results results = built.run(built.outputs, options);
      for (size_t i = 0; i < results.size(); ++i) {
        INFO("the static shape of output " << i << " is " << built.outputs[i].shape());
        CHECK(built.outputs[i].shape().is_compatible_with(results[i].shape()));
      }
      return std::vector<Tensor>(results.begin(), results.end());
    });
  });
}

bool contains_op(const internal::GraphData& graph, std::string_view op) {
  using internal::FunctionRef;
  for (const internal::Node* node : graph.nodes()) {
    if (node->type == op) return true;
    for (const auto& [name, attr] : node->attrs) {
      if (attr.is<FunctionRef>() && contains_op(*attr.as<FunctionRef>().get().body, op)) return true;
    }
  }
  return false;
}

TEST_CASE("Ops give their values on every instruction set") {
  for (const std::string& set : list_instruction_sets()) {
    INFO(set);
    check_values(Inputs::fed, {.instruction_set = set});
  }
}

TEST_CASE("Ops give their values when their inputs are constants") { check_values(Inputs::constants); }

TEST_CASE("Ops give their values when their shapes are unknown until the run") { check_values(Inputs::dynamic_path); }

TEST_CASE("Each row builds the op that it names") {
  for_each_row([](const OpCase& row) {
    if (row.error == nullptr) CHECK(contains_op(internal::Access::data(BuiltCase(row, Inputs::fed).graph), row.op));
  });
}

TEST_CASE("Every registered op has a row, and a gradient or a declaration that it has none") {
  std::set<std::string> covered = {"TestHideShape"};
  for (const OpCase& row : op_cases()) covered.insert(row.op);
  std::string without_row;
  for (const internal::OpDef* def : internal::op_registry().all()) {
    if (!covered.contains(def->name)) without_row += def->name + ' ';
    CHECK(def->gradient);
  }
  CHECK(without_row == "");
}

}  // namespace
}  // namespace engine::test
