// What the engine knows about an op: its signature, shape rule, gradient and lowering. docs/architecture.md has a tour.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/core/types.h"
#include "engine/graph.h"
#include "engine/graph/node.h"

namespace engine::internal {

// Read access to a node, shared by shape rules and kernel factories.
class NodeView {
 public:
  explicit NodeView(const Node& node) : node_(node) {}

  const Node& node() const { return node_; }
  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  const Shape& input_shape(int index) const { return node_.input(index).shape; }
  DType input_type(int index) const { return node_.input(index).dtype; }
  const Shape& output_shape(int index = 0) const { return node_.outputs.at(index).shape; }
  DType output_type(int index = 0) const { return node_.outputs.at(index).dtype; }
  template <class T>
  const T& attr(std::string_view name) const {
    return node_.attr<T>(name);
  }

  // An input's data, or null if it is not known yet. Kernels and lowerings always know that of `const` inputs.
  const Tensor* constant(int index) const;
  // The same for the elements of an integer input, and for one that must have a single element.
  std::optional<std::vector<int64_t>> integers(int index) const;
  std::optional<int64_t> integer(int index) const;
  // The elements of an integer scalar or vector, with kUnknownInt for those not known; empty if their number is not.
  std::optional<std::vector<int64_t>> partial_integers(int index) const;
  // The shape that an integer vector lists, as far as it is known. A negative element fails.
  Shape listed_shape(int index) const;

 private:
  const Node& node_;
};

// A shape rule checks all that can be checked and sets all that can be known. It runs when the node is built, and
// again before the kernel is prepared, with every input shape and `const` input known: kernels need not check again.
class ShapeContext : public NodeView {
 public:
  explicit ShapeContext(Node& node) : NodeView(node), outputs_(node.outputs) {}

  void set_output(const Shape& shape) { output(0).shape = shape; }
  void set_output(int index, const Shape& shape) { output(index).shape = shape; }
  // For rules that know more than the shape. The signature has set the type.
  TensorInfo& output(int index = 0) { return outputs_.at(index); }

 private:
  std::vector<TensorInfo>& outputs_;
};

// A gradient rule builds, with the ordinary builders, one gradient per input. It may leave off the last ones, and
// gives an empty Value where none flows. Shapes may be unknown here, and the nodes must be ops that TensorFlow has.
class GradientContext : public NodeView {
 public:
  GradientContext(const Node& node, std::vector<Value> output_grads, std::vector<bool> needed);

  Value input(int index = 0) const;
  Value output(int index = 0) const;
  // The gradient that reaches an output, or zeros if none does.
  Value grad(int index = 0) const;
  bool has_grad(int index) const { return output_grads_.at(index).has_value(); }
  // Whether an input's gradient is wanted. Building one that is not is harmless.
  bool needs(int index) const { return needed_.at(index); }

 private:
  std::vector<Value> output_grads_;
  std::vector<bool> needed_;
};

// A lowering builds a node's outputs from other ops, in the compiler's copy of the graph. A `ref` input arrives as a
// resource handle, and a `ref` output is given back as one.
class LowerContext : public NodeView {
 public:
  LowerContext(const Node& node, std::vector<Value> inputs) : NodeView(node), inputs_(std::move(inputs)) {}

  const Value& input(int index = 0) const { return inputs_.at(index); }
  const std::vector<Value>& inputs() const { return inputs_; }

 private:
  std::vector<Value> inputs_;
};

using Values = std::vector<Value>;
using ShapeRule = std::function<void(ShapeContext&)>;
using GradientRule = std::function<Values(const GradientContext&)>;
using Lowering = std::function<Values(const LowerContext&)>;

// The gradient rule that declares an op not differentiable.
Values no_gradient(const GradientContext& context);

// The gradient that stands for "none": zeros of the shape of the value, or of the variable that it is a handle to.
Value zero_gradient(const Value& value);

// One argument of a parsed signature.
struct ArgDef {
  std::string name;
  DType dtype = DType::invalid;  // Fixed, or else given by `type_attr`.
  std::string type_attr;
  std::string count_attr;  // For a list of one type.
  bool is_type_list = false;
  bool is_const = false;
  bool is_ref = false;

  bool is_list() const { return is_type_list || !count_attr.empty(); }
};

struct TypeVariable {
  std::string name;
  TypeSet allowed;
  DType fallback = DType::invalid;
};

// A set of the properties in traits.h.
enum class Trait : uint64_t;

struct OpDef {
  // With TensorFlow's names for the op, its type attributes and its outputs:
  //   Sum<T: number, Tidx: index>(input: T, const axes: Tidx) -> (output: T)
  //   ConcatV2<T: any, Tidx: index>(values: N*T, const axis: Tidx) -> (output: T)
  //   Shape<T: any, out_type: index = int32>(input: T) -> (output: out_type)
  //   IdentityN(input: *T) -> (output: *T)
  // A type variable ranges over a union, written with |, of types and of the sets float, integer, index, number (float
  // and integer), real (number and bool), complex, plain (real and complex) and any. `N*T` is a list of one type and
  // `*T` a list of mixed types; a list output takes its length from an attribute or a list input. `const` marks an
  // input whose data the output shapes, the kernel's set-up or the lowering depend on; when it is not a constant, the
  // node is prepared again for each value that it takes. `ref` marks a reference variable.
  std::string signature;
  // Every other attribute, with its default; Attr() if it is required. A node with one not listed here is refused,
  // unless its name begins with an underscore.
  Attrs attrs;
  ShapeRule shape;
  GradientRule gradient;
  // For an op that has no kernel, or none that takes the node. It is called once every input shape and `const`
  // input is known.
  Lowering lower;
  // The lowering works on unknown shapes too, and is called at once. Ops with `ref` arguments need this.
  bool lowers_any_shape = false;
  // Output 0 is input 0 with another shape, so the op needs no kernel.
  bool is_view = false;
  // Output elements are copies of elements of inputs of the first type variable, or zeros. This lets the op work on
  // strings through its int64 kernel, and on partly known shape vectors while the graph is built.
  bool moves_elements = false;
  // Nodes also take on the effect of the functions in their attributes.
  Effect effect = Effect::none;
  // What passes ask about an op, since its name proves nothing: an application may choose any.
  Trait traits = {};

  // Parsed from the signature by OpRegistry::add.
  std::string name;
  std::vector<TypeVariable> type_variables;
  std::vector<ArgDef> inputs;
  std::vector<ArgDef> outputs;

  bool is_differentiable() const;
};

// The argument that each input of a node belongs to. Fails if their number does not fit the signature.
std::vector<const ArgDef*> input_args(const OpDef& def, const Attrs& attrs, size_t input_count);
// The argument that each output of an inferred node belongs to.
std::vector<const ArgDef*> output_args(const Node& node);

}  // namespace engine::internal
