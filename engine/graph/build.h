// Adding nodes from inside the library, and the thread's state that says where they go.
#pragma once

#include <memory>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "engine/graph/node.h"
#include "engine/operand.h"

namespace engine::internal {

// Adds a node and gives its first output.
Value make_op(std::string_view type, const Operands& inputs, Attrs attrs = {}, std::string_view name = {});
// For ops with no output or several.
Operation make_operation(std::string_view type, const Operands& inputs, Attrs attrs = {}, std::string_view name = {});

// Converts operands that must share one type: literals take that of the others.
std::vector<Value> convert_together(const Operands& operands);
// The constant that an operand made only of literals and tensors stands for; unset if it holds a Value.
Tensor literal_tensor(const Operand& operand, DType dtype = DType::invalid);

// New nodes cite the line that was noted last on this thread. A builder without an Operand parameter takes
// `std::source_location where = ENGINE_CALLER` and notes it. A location with line 0 is ignored.
void note_call_site(std::source_location where);
std::source_location last_call_site();

// The state that scopes change.
struct BuildContext {
  std::shared_ptr<GraphData> graph;  // Null means the process's default graph.
  std::string name_prefix;           // Empty, or ending in '/'.
  std::string device;
  std::vector<Operation> control_inputs;
  // Operations without symbolic inputs run at once.
  bool eager = false;
  // Set by the compiler: new nodes stand for this one, and are nameless.
  const Node* origin = nullptr;
};

const BuildContext& build_context();
// Replaces the context until the scope ends.
Scope enter(BuildContext context);
// For builders that make nodes without inputs: builds in the graph of `value`, unless a branch or loop body is being
// built, and inside the name scope `name` if one is given.
Scope scope_of(const Value& value, std::string_view name = {});

// The private parts of the public handles.
struct Access {
  static Node& node(const Operation& operation);  // These two fail on an empty handle.
  static Output output(const Value& value);
  static GraphData& data(const Graph& graph) { return *graph.data_; }

  static Operation operation(Node& node);
  static Value value(Output output);
  static Graph graph(GraphData& data);
  static Scope scope(BuildContext entered) { return Scope(std::move(entered)); }

  static const Value& value_in(const Operand& operand) { return operand.value_; }
  static const Tensor& tensor_in(const Operand& operand) { return operand.tensor_; }
  static const std::vector<Operand>& items_in(const Operand& operand) { return operand.items_; }
  static bool is_literal(const Operand& operand) { return operand.literal_; }
};

std::vector<Value> to_values(const std::vector<Output>& outputs);
std::vector<Output> to_outputs(const std::vector<Value>& values);

}  // namespace engine::internal
