// Ops of the application's own. examples/custom_op.cc defines one, and `add_operation` adds it to a graph.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/graph.h"

namespace engine {

namespace internal {
class CustomKernel;
class KernelCall;
}  // namespace internal

/// The node that a shape rule or a kernel is called for. It is valid during that call.
class OpContext {
 public:
  explicit OpContext(const internal::Node& node) : node_(node) {}

  /// The number of inputs, and the type of each.
  int input_count() const;
  DType input_type(int index) const;
  /// In a shape rule it may be partly unknown.
  const Shape& input_shape(int index) const;
  /// An input's data, if it is known before the run. That of a `const` input is, by the time the kernel is called.
  std::optional<Tensor> input_value(int index) const;
  /// As it was set, inferred or defaulted.
  const Attr& attr(std::string_view name) const;

 protected:
  const internal::Node& node_;
};

/// The tensors of one call of a kernel. Inputs and outputs are views that must not be kept.
class KernelContext : public OpContext {
 public:
  /// The data of an input.
  Tensor input(int index) const;
  /// An output, to be filled in completely, in the shape that the shape rule gave.
  Tensor output(int index = 0) const;
  /// The same for an output whose shape depends on the data, so that the rule had to leave it unknown.
  Tensor output(int index, const Shape& shape) const;

 private:
  friend class internal::CustomKernel;
  using OpContext::OpContext;
  const internal::KernelCall* call_ = nullptr;
  std::span<const Tensor> inputs_;
  std::span<Tensor> outputs_;
};

/// What a gradient rule is given.
struct GradientArguments {
  Operation operation;
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  /// The gradient that reaches each floating-point output, which may be zeros.
  std::vector<Value> grads;
};

/// An op. What its functions throw reaches the caller as an Error that names the node.
struct OpDefinition {
  /// Such as "Scale<T: float32|float64>(x: T) -> (y: T)". docs/architecture.md has the notation.
  std::string signature = {};
  /// The other attributes, with their defaults; Attr() marks one as required.
  Attrs attrs = {};
  /// Checks the inputs and gives the shape of each output. It is called when the node is built, and again with every
  /// input shape known before the kernel runs.
  std::function<std::vector<Shape>(const OpContext&)> shape = {};
  /// Computes the outputs on the CPU. Concurrent runs call it concurrently.
  std::function<void(const KernelContext&)> kernel = {};
  /// Builds a gradient for each input, or an empty Value for none. Leave it out if the op is not differentiable.
  std::function<std::vector<Value>(const GradientArguments&)> gradient = {};
  /// Set this if the kernel does more than compute its outputs from its inputs. It is then called once in every run
  /// that needs the node, never ahead of time, and never in place of an equal node.
  bool stateful = false;
};

/// Makes an op known to every graph and session of the process. It fails if the name is taken.
void register_op(OpDefinition definition);

}  // namespace engine
