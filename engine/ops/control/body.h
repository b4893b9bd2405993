// Building the functions that branches, loops and calls own.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/graph/build.h"
#include "engine/graph/function.h"
#include "engine/graph/op_def.h"
#include "engine/graph/subgraph.h"

namespace engine::internal {

// A function under construction. A value of any other graph that it uses is captured: it becomes an argument.
class Body {
 public:
  Body();
  ~Body();
  Body(const Body&) = delete;
  Body& operator=(const Body&) = delete;

  GraphData& graph() const { return *graph_; }
  // Makes builders add their nodes here, in the name scope `name` if one is given.
  Scope enter(std::string_view name = {}) const;

  // Declares the next of the arguments that come before the captured ones.
  Value add_argument(const TensorInfo& info);
  const std::vector<Output>& arguments() const { return arguments_; }
  // Which of them `value` is.
  std::optional<size_t> position_of(Output value) const;

  // What stands in here for `value`: itself if it belongs here.
  Output capture(Output value);
  // The captured values that the results need, in the order of their first use.
  std::vector<Output> needed_captures();
  // The operations of other graphs that must run first.
  const std::vector<Operation>& outer_control_inputs() const { return outer_control_inputs_; }

  // `value` may belong to another graph.
  void add_result(const Value& value);
  const std::vector<Output>& results() const { return results_; }
  void set_result(size_t index, const Value& value);
  void add_control_result(Node* node) { control_results_.push_back(node); }

  // Copies `function` in, inferring it anew for `arguments`, and adds its results to these.
  void add_results_of(const Function& function, const std::vector<Output>& arguments);
  // The same for `draft`; `bind` gives what to use for each argument and needed capture, by what stands for it there.
  void add_results_of(Body& draft, const std::function<Output(Output)>& bind);

  // Makes the nodes and results use the successors that gradients have added; see replacements.h.
  void apply_replacements();

  // The function of the declared arguments followed by `captures`, with only the nodes that its results need.
  FunctionRef finish(std::string_view role, const std::vector<Output>& captures);

 private:
  Output add_placeholder(const TensorInfo& info, std::string_view name);
  Subgraph needed_part();
  void add_results_of(const std::shared_ptr<GraphData>& source, const Subgraph& part,
                      const std::function<Output(Output)>& bind);

  std::shared_ptr<GraphData> graph_;
  std::vector<Output> arguments_;
  std::vector<Value> captured_;
  std::unordered_map<Output, Output> stand_ins_;
  std::vector<Operation> outer_control_inputs_;
  std::vector<Output> results_;
  std::vector<Node*> control_results_;
};

// Adds a copy of `node` with other inputs. With `infer_again`, a failure is left to the run that needs the node.
Node& copy_node(const Node& node, GraphData& into, std::vector<Output> inputs, std::vector<Node*> control_inputs,
                bool infer_again);

// The value that `output` only passes on, through any number of plain Identity nodes.
Output source_of(Output output);

// What is known of the results of `function` for such arguments.
std::vector<TensorInfo> infer_results(const Function& function, const std::vector<TensorInfo>& arguments);

// Fails unless `function` takes and gives so many values of such types.
void check_signature(const Function& function, const std::vector<TensorInfo>& arguments,
                     const std::vector<TensorInfo>& results);

// The values that any of `bodies` needs to capture, and the operations that must come before any of them.
struct Surroundings {
  std::vector<Output> captures;
  std::vector<Operation> control_inputs;
};
Surroundings surroundings_of(const std::vector<Body*>& bodies);

// Whether a builder with these inputs is to run as plain C++.
bool runs_eagerly(const Operands& inputs);

// `operand`, which must have this type and be a scalar, now or when it is run; `what` names it.
Value checked_scalar(const Operand& operand, DType dtype, std::string_view what);

// Held while a node's gradient is built, so that its successors form one line.
std::unique_lock<std::recursive_mutex> lock_for_gradient(const Node& node);

// Adds a node that replaces `node` and has these attributes, and `more_inputs` after those of `node`.
Node& add_successor(Node& node, Attrs attrs, const std::function<Values()>& more_inputs);

}  // namespace engine::internal
