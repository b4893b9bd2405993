// The public handles: Value, Operation and Graph.
#include <algorithm>
#include <ostream>

#include "engine/core/names.h"
#include "engine/graph/build.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/operand_types.h"
#include "engine/graph/recording.h"
#include "engine/graph/tensor_names.h"

namespace engine {

using internal::Access;
using internal::Node;
using internal::Output;

namespace internal {
namespace {

std::shared_ptr<Node> share(Node& node) {
  return node.graph != nullptr ? std::shared_ptr<Node>(node.graph->shared_from_this(), &node) : node.shared_from_this();
}

GraphData& graph_of(const Node& node) {
  if (node.graph == nullptr) fail(ErrorCode::failed_precondition, "what was computed in eager mode has no graph");
  return *node.graph;
}

}  // namespace

Node& Access::node(const Operation& operation) {
  if (!operation.has_value()) at_call_site([] { fail("an empty Operation was used"); });
  return *operation.node_;
}

Output Access::output(const Value& value) {
  if (!value.has_value()) at_call_site([] { fail("an empty Value was used"); });
  return {value.node_.get(), value.index_};
}

Operation Access::operation(Node& node) {
  Operation operation;
  operation.node_ = share(node);
  return operation;
}

Value Access::value(Output output) {
  Value value;
  value.node_ = share(*output.node);
  value.index_ = output.index;
  return value;
}

Graph Access::graph(GraphData& data) { return Graph(data.shared_from_this()); }

std::vector<Value> to_values(const std::vector<Output>& outputs) {
  std::vector<Value> values(outputs.size());
  std::transform(outputs.begin(), outputs.end(), values.begin(), Access::value);
  return values;
}

std::vector<Output> to_outputs(const std::vector<Value>& values) {
  std::vector<Output> outputs(values.size());
  std::transform(values.begin(), values.end(), outputs.begin(), Access::output);
  return outputs;
}

}  // namespace internal

std::string Value::name() const {
  const std::string* own = internal::tensor_name(Access::output(*this));
  return own != nullptr ? *own : Access::output(*this).name();
}

DType Value::dtype() const { return Access::output(*this).info().dtype; }
const Shape& Value::shape() const& { return Access::output(*this).info().shape; }
Operation Value::operation() const { return Access::operation(*Access::output(*this).node); }
Graph Value::graph() const { return operation().graph(); }

std::vector<Operation> Value::consumers() const {
  const Output self = Access::output(*this);
  std::vector<Operation> consumers;
  for (Node* node : internal::graph_of(*self.node).nodes()) {
    if (std::find(node->inputs.begin(), node->inputs.end(), self) != node->inputs.end()) {
      consumers.push_back(Access::operation(*node));
    }
  }
  return consumers;
}

std::optional<Tensor> Value::static_value() const {
  const Output output = Access::output(*this);
  const Tensor& value = output.info().value;
  internal::Recording::inspect(*output.node);
  if (!output.node->kept_alive.empty()) {
    // An eager variable or a deferred node gets its data by being used.
    const Scope scope = internal::enter({.eager = true});
    return internal::make_op("Identity", {*this}).static_value();
  }
  if (!value.has_value()) return std::nullopt;
  return value.clone();  // The caller may write to it.
}

const std::string& Operation::name() const { return Access::node(*this).name; }
const std::string& Operation::type() const { return Access::node(*this).type; }
const std::string& Operation::device() const { return Access::node(*this).device; }
Graph Operation::graph() const { return Access::graph(internal::graph_of(Access::node(*this))); }

std::vector<Value> Operation::inputs() const {
  internal::graph_of(Access::node(*this));  // An eager node does not keep its inputs.
  return internal::to_values(node_->inputs);
}

std::vector<Operation> Operation::control_inputs() const {
  std::vector<Operation> operations;
  for (Node* node : Access::node(*this).control_inputs) operations.push_back(Access::operation(*node));
  return operations;
}

std::vector<Value> Operation::outputs() const {
  std::vector<Value> values;
  for (size_t i = 0; i < Access::node(*this).outputs.size(); ++i) values.push_back(output(static_cast<int>(i)));
  return values;
}

Value Operation::output(int index) const {
  Node& node = Access::node(*this);
  internal::require(index >= 0 && static_cast<size_t>(index) < node.outputs.size(),
                    "node '{}' (op {}) has no output {}: it has {}", node.name, node.type, index, node.outputs.size());
  return Access::value({&node, index});
}

std::optional<Attr> Operation::attr(std::string_view name) const {
  const Attr* found = Access::node(*this).find_attr(name);
  if (found == nullptr) return std::nullopt;
  return *found;
}

Graph::Graph() : data_(std::make_shared<internal::GraphData>()) {}

std::optional<Operation> Graph::operation(std::string_view name) const {
  Node* node = data_->find(name);
  if (node == nullptr) return std::nullopt;
  return Access::operation(*node);
}

Value Graph::value(std::string_view name) const { return Access::value(data_->output_named(name)); }

std::vector<Operation> Graph::operations() const {
  std::vector<Operation> operations;
  for (Node* node : data_->nodes()) operations.push_back(Access::operation(*node));
  return operations;
}

void Graph::add_to_collection(std::string_view name, const Value& value) const {
  internal::require(value.graph() == *this, "the value '{}' belongs to another graph", value.name());
  data_->add_to_collection(name, Access::output(value));
}

std::vector<Value> Graph::get_collection(std::string_view name, std::string_view scope) const {
  const std::string prefix = std::string(scope) + (scope.empty() || scope.ends_with('/') ? "" : "/");
  std::vector<Output> outputs = data_->collection(name);
  std::erase_if(outputs, [&](Output output) { return !(output.node->name + '/').starts_with(prefix); });
  return internal::to_values(outputs);
}

void add_to_collection(std::string_view name, const Value& value) { value.graph().add_to_collection(name, value); }

std::vector<Value> get_collection(std::string_view name, std::string_view scope) {
  return get_default_graph().get_collection(name, scope);
}

std::ostream& operator<<(std::ostream& out, const Value& value) {
  if (!value.has_value()) return out << "<empty Value>";
  if (Access::output(value).node->graph == nullptr) return out << *value.static_value();
  return out << internal::printable(
             internal::text("{} '{}' {} {}", value.operation().type(), value.name(), value.dtype(), value.shape()));
}

std::ostream& operator<<(std::ostream& out, const Operation& operation) {
  if (!operation.has_value()) return out << "<empty Operation>";
  std::string line = internal::text("{} '{}'", operation.type(), operation.name());
  for (const Value& output : operation.outputs()) {
    line += internal::text("{}{} {}", output.index() == 0 ? " -> " : ", ", output.dtype(), output.shape());
  }
  return out << internal::printable(line);
}

}  // namespace engine
