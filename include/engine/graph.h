// Graphs, their operations, and the values that flow between them. Handles are cheap to copy and keep their graph
// alive.
#pragma once

#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/attr.h"
#include "engine/error.h"
#include "engine/tensor.h"

namespace engine {

namespace internal {
struct Access;
struct BuildContext;
class GraphData;
struct Node;

// A bool that is not an Operand, so that `cast(a == b, float32)` does not compile.
struct Sameness {
  bool holds;
  operator bool() const { return holds; }
};
}  // namespace internal

class Graph;
class Operation;

/// One output of an operation.
class Value {
 public:
  /// An empty one.
  Value() = default;
  /// False if it is empty. There is no conversion to bool, which `if (x > 0)` would get wrong.
  bool has_value() const { return node_ != nullptr; }

  /// Such as "model/add:0".
  std::string name() const;
  /// The type of its elements.
  DType dtype() const;
  /// What is known of the shape before a run.
  const Shape& shape() const&;
  Shape shape() && { return shape(); }
  /// The operation that produces it, and the graph that this is in.
  Operation operation() const;
  Graph graph() const;
  /// Which of the operation's outputs this is.
  int index() const { return index_; }
  /// The operations that take this value as an input.
  std::vector<Operation> consumers() const;
  /// The data, if it is known without a run.
  std::optional<Tensor> static_value() const;

  /// Whether both name the same output. `equal` compares elements.
  bool same_as(const Value& other) const { return node_ == other.node_ && index_ == other.index_; }
  /// The same, for the standard containers and algorithms. In your own code it would read as a comparison of elements.
  [[deprecated("this compares handles: write equal(a, b) for the elements, or a.same_as(b)")]]
  internal::Sameness operator==(const Value& other) const {
    return {same_as(other)};
  }
  [[deprecated("this compares handles: write not_equal(a, b) for the elements, or !a.same_as(b)")]]
  internal::Sameness operator!=(const Value& other) const {
    return {!same_as(other)};
  }

 private:
  friend struct internal::Access;
  std::shared_ptr<internal::Node> node_;
  int index_ = 0;
};

/// A node of a graph.
class Operation {
 public:
  /// An empty one.
  Operation() = default;
  /// The operation that produces `value`.
  Operation(const Value& value) : Operation(value.operation()) {}
  /// False if it is empty.
  bool has_value() const { return node_ != nullptr; }

  /// Such as "model/add"; no two in a graph are the same.
  const std::string& name() const;
  /// The op, such as "MatMul".
  const std::string& type() const;
  /// The device that it asks for, or "".
  const std::string& device() const;
  /// Its graph, and its edges.
  Graph graph() const;
  std::vector<Value> inputs() const;
  std::vector<Operation> control_inputs() const;
  std::vector<Value> outputs() const;
  Value output(int index = 0) const;
  /// An attribute as it was set, inferred or defaulted; empty if the op has none of that name.
  std::optional<Attr> attr(std::string_view name) const;

  /// Whether both are the same node.
  bool operator==(const Operation& other) const { return node_ == other.node_; }

 private:
  friend struct internal::Access;
  std::shared_ptr<internal::Node> node_;
};

/// The base of scopes: each changes how this thread builds operations, until it is destroyed.
class [[nodiscard]] Scope {
 public:
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  friend struct internal::Access;
  explicit Scope(internal::BuildContext entered);
  std::unique_ptr<internal::BuildContext> outer_;
};

/// A dataflow graph. It only grows, and threads may add to it while sessions run it.
class Graph {
 public:
  /// A new, empty graph.
  Graph();

  /// Makes this the default graph of the calling thread.
  Scope as_default() const;

  /// The operation of that name, if there is one.
  std::optional<Operation> operation(std::string_view name) const;
  /// The value named "node:index", or "node" for output 0. An unknown name fails, listing the nearest ones.
  Value value(std::string_view name) const;
  /// Every operation, in the order in which they were added.
  std::vector<Operation> operations() const;

  /// Appends to a named list of values that the graph keeps.
  void add_to_collection(std::string_view name, const Value& value) const;
  /// The values of a collection, or those of them that are in the name scope `scope`.
  std::vector<Value> get_collection(std::string_view name, std::string_view scope = {}) const;

  /// Whether both are the same graph.
  bool operator==(const Graph& other) const { return data_ == other.data_; }

 private:
  friend struct internal::Access;
  explicit Graph(std::shared_ptr<internal::GraphData> data) : data_(std::move(data)) {}
  std::shared_ptr<internal::GraphData> data_;
};

/// The graph of the innermost `as_default` on this thread, or else the process's own. An operation joins the graph of
/// its inputs, and this one if it has none.
Graph get_default_graph();
/// Replaces the process's default graph with an empty one. Handles to the old one stay valid.
void reset_default_graph();
/// Calls `build` with `graph` as the default graph, and returns that graph.
Graph program(const std::function<void()>& build, const Graph& graph = Graph());

/// The collections of the value's graph, and of the default graph.
void add_to_collection(std::string_view name, const Value& value);
std::vector<Value> get_collection(std::string_view name, std::string_view scope = {});

/// Prefixes new operations with "name/". A clash adds "_1"; a name that ends in "/" re-enters exactly that scope.
Scope name_scope(std::string_view name);
/// New operations run after `operations`. Nested scopes add up.
Scope control_dependencies(const std::vector<Operation>& operations);
/// Asks for new operations to run on a device, such as "/cpu:0".
Scope device(std::string_view name);
/// Asks for new operations to run on the device of `operation`.
Scope colocate_with(const Operation& operation);

/// Shows the op, name, type and shape.
std::ostream& operator<<(std::ostream& out, const Value& value);
std::ostream& operator<<(std::ostream& out, const Operation& operation);

}  // namespace engine
