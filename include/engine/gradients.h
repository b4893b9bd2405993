// Symbolic differentiation.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/operand.h"

namespace engine {

/// What `gradients` does about an x that no gradient reaches.
enum class MissingGradient {
  error,  ///< Fail, saying whether x is not connected, or connected only through an op that is not differentiable.
  zeros,
  empty,  ///< Give an empty Value.
};

/// The options of `gradients`.
struct GradientOptions {
  /// The weight of each element of each y; ones by default.
  Operands grad_ys = {};
  /// Values to treat as constants.
  std::vector<Value> stop_gradients = {};
  MissingGradient missing = MissingGradient::error;
  /// The name scope of the new nodes.
  std::string name = "gradients";
};

/// For each of `xs`, the derivative of the sum of all elements of `ys`. The results can be differentiated again.
std::vector<Value> gradients(const Operands& ys, const Operands& xs, const GradientOptions& options = {});
std::vector<Value> gradients(const Value& y, const Operands& xs, const GradientOptions& options = {},
                             std::source_location where = ENGINE_CALLER);

/// Gives `output`, but differentiates it with `gradient`, which takes the gradient of the result and returns one for
/// each of `inputs`. It is called while `gradients` runs, and when the graph is written or frozen. The graph keeps it,
/// so capturing a Value of that graph would keep the graph alive for ever, and no file could hold the rule; it is
/// handed the inputs and the output instead.
Value custom_gradient(
    const Operands& inputs, const Operand& output,
    std::function<std::vector<Value>(const Value& grad, const std::vector<Value>& inputs, const Value& output)>
        gradient);

}  // namespace engine
