// Gradient rules that belong to one node, and how a file keeps them.
#pragma once

#include "engine/graph/op_def.h"

namespace engine::internal {

// On the IdentityN that custom_gradient() adds, whose inputs are the user's, followed by the user's output.
struct CustomGradient {
  std::function<Values(const Value& grad, const Values& inputs, const Value& output)> rule;
};

// On a call of a function to which its file gives a gradient: the function from the inputs of the call and the
// gradients of its outputs to the gradients of its inputs.
inline constexpr std::string_view kGradientFunctionAttr = "_gradient_function";

// The node's own rule, or else its op's. Fails if its file says that it had one that the file does not hold.
GradientRule gradient_rule_of(const Node& node);

// The attributes that stand for the node's `custom_gradient` in a file. With `trace`, the rule is called to make a
// function of it. Without, or if it cannot be one, they only say that there was a rule.
Attrs custom_gradient_attrs(const Node& node, bool trace);

}  // namespace engine::internal
