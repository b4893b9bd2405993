// If, Case and calls: ops that run one function of a list, once.
#pragma once

#include <deque>
#include <string_view>
#include <vector>

#include "engine/ops/control/body.h"

namespace engine::internal {

enum class Selection {
  none,       // PartitionedCall, which has one function.
  condition,  // If: the first function if input 0 holds, and else the second.
  index,      // Case: the one that input 0 numbers, or the last.
};

Selection selection_of(const Node& node);
std::vector<FunctionRef> branches_of(const Node& node);
// Which of `count` branches a selector picks.
size_t chosen_branch(Selection selection, const Tensor& selector, size_t count);

// Adds the op that runs one of `branches`, which must declare no arguments and give results of the same types.
Operation add_branches(Selection selection, const Value& selector, std::deque<Body>& branches, std::string_view name);

// The attributes of such an op, whose functions take `captures` after their declared arguments.
Attrs branch_attrs(Selection selection, std::deque<Body>& branches, const std::vector<Output>& captures);

Values branches_gradient(const GradientContext& context);

}  // namespace engine::internal
