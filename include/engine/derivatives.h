// Derivatives beyond the gradient, mapping a function over examples, and recomputation. See docs/graphs.md.
//
// A derivative has two forms. One takes values that are already built, as of an imported model; in eager mode a
// GradientTape must have recorded them and still be open. The other takes a function, and needs no tape. Every result
// can be differentiated and mapped again.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/gradients.h"

namespace engine {

/// A function of one tensor, or of several. A lambda must name the type of its parameter, which chooses between them.
using ValueFunction = std::function<Value(const Value&)>;
using ListFunction = std::function<std::vector<Value>(const std::vector<Value>&)>;

/// Stacks `fn(row)` for each row of `elems`, as `map_fn` does, but runs each op once for all the rows. `fn` may take
/// gradients, which so are per example. Each row gets random numbers of its own. Ops that cannot be batched run in a
/// loop. In a graph, `fn` must not write to a variable.
Value vectorized_map(const ValueFunction& fn, const Operand& elems, std::string_view name = {});
std::vector<Value> vectorized_map(const ListFunction& fn, const Operands& elems, std::string_view name = {});
/// The same for a part of a graph: stacks what `outputs` would be if each row of `elems` were fed to `inputs`.
std::vector<Value> vectorized_map(const std::vector<Value>& outputs, const std::vector<Value>& inputs,
                                  const Operands& elems, std::string_view name = {});

/// The options of `jacobian` and its relatives.
struct DerivativeOptions {
  /// What to do about an x on which the result does not depend.
  MissingGradient missing = MissingGradient::error;
  std::string name = {};
};

/// For each of `xs`, the derivative of each element of `y` by each element of x, with the shape of y followed by that
/// of x. It is one backward pass, batched over the elements of `y`.
std::vector<Value> jacobian(const Value& y, const Operands& xs, const DerivativeOptions& options = {});
Value jacobian(const ValueFunction& fn, const Operand& x, const DerivativeOptions& options = {});

/// The Jacobian of each row of `y` by the same row of `x`: [batch, y's other axes, x's other axes]. No row of `y` may
/// depend on another row of `x`, as it does through batch normalization in training.
Value batch_jacobian(const Value& y, const Operand& x, const DerivativeOptions& options = {});
Value batch_jacobian(const ValueFunction& fn, const Operand& x, const DerivativeOptions& options = {});

/// The second derivatives of the sum of `y`, with the shape of `x` twice.
Value hessian(const Value& y, const Operand& x, const DerivativeOptions& options = {});
Value hessian(const ValueFunction& fn, const Operand& x, const DerivativeOptions& options = {});

/// Forward mode: how fast each of `ys` changes when `xs` move along `tangents`. No Jacobian is formed.
std::vector<Value> jvp(const std::vector<Value>& ys, const Operands& xs, const Operands& tangents,
                       const DerivativeOptions& options = {});
/// A function's result, and its derivative along a direction.
struct ValueAndTangent {
  Value value;
  Value tangent;
};
ValueAndTangent jvp(const ValueFunction& fn, const Operand& x, const Operand& tangent,
                    const DerivativeOptions& options = {});

/// The Hessian of the sum of `y` by all of `xs` together, times `vectors`, in parts that have the shapes of `xs`. No
/// Hessian is formed.
std::vector<Value> hessian_vector_product(const Value& y, const Operands& xs, const Operands& vectors,
                                          const DerivativeOptions& options = {});
Value hessian_vector_product(const ValueFunction& fn, const Operand& x, const Operand& vector,
                             const DerivativeOptions& options = {});

/// Gives `fn(x)`. Gradients compute the values inside `fn` again when they need them, so a run does not hold those
/// between its two passes. What is random or reads or writes a variable is not repeated. In eager mode this only calls
/// `fn`, and the tape keeps everything.
Value recompute_grad(const ValueFunction& fn, const Operand& x);
std::vector<Value> recompute_grad(const ListFunction& fn, const Operands& xs);

}  // namespace engine
