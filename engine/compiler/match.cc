// Matching by backtracking.
#include "engine/compiler/match.h"

#include <algorithm>

#include "engine/compiler/patterns.h"

namespace engine::internal {
namespace {

// What is still to be matched, as a list on the stack.
struct Goal {
  const Pattern& pattern;
  Output value;
  const Goal* next;
};

bool solve(const Goal* goal, Match& found);

bool solve_inputs(const Pattern& pattern, const Node& node, size_t count, bool swapped, const Goal* rest,
                  Match& found) {
  if (count-- == 0) return solve(rest, found);
  const Goal goal = {pattern.parts[count], node.inputs[swapped ? 1 - count : count], rest};
  return solve_inputs(pattern, node, count, swapped, &goal, found);
}

bool solve_parts(const Goal& goal, Match& found) {
  const Pattern& pattern = goal.pattern;
  if (pattern.op.empty()) {
    return pattern.parts.empty() ? solve(goal.next, found)
                                 : std::ranges::any_of(pattern.parts, [&](const Pattern& part) {
                                     const Goal alternative = {part, goal.value, goal.next};
                                     return solve(&alternative, found);
                                   });
  }
  Node& node = *goal.value.node;
  const bool commutes = pattern.op == "AddV2" || pattern.op == "Mul" || pattern.op == "SquaredDifference";
  found.nodes.push_back(&node);
  for (const bool swapped : {false, true}) {
    if ((commutes || !swapped) && solve_inputs(pattern, node, pattern.parts.size(), swapped, goal.next, found))
      return true;
  }
  found.nodes.pop_back();
  return false;
}

// Leaves `found` as it was if it fails.
bool solve(const Goal* goal, Match& found) {
  if (goal == nullptr) return true;
  const auto& [pattern, value, next] = *goal;
  if (!pattern.op.empty() &&
      (made_by(value, pattern.op) == nullptr || value.node->inputs.size() < pattern.parts.size()))
    return false;
  if (pattern.test != nullptr && !pattern.test(value)) return false;
  if (pattern.name < 0) return solve_parts(*goal, found);
  Output& bound = found.values.at(pattern.name);
  const Output before = bound;
  if (before.node != nullptr && before != value) return false;
  bound = value;
  if (solve_parts(*goal, found)) return true;
  bound = before;
  return false;
}

}  // namespace

std::optional<Match> match(const Pattern& pattern, Output value) {
  Match found;
  const Goal goal = {pattern, value, nullptr};
  return solve(&goal, found) ? std::optional(std::move(found)) : std::nullopt;
}

}  // namespace engine::internal
