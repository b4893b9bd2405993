// Building a stretch of a computation again on other values.
#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "engine/graph/op_def.h"
#include "engine/operand.h"
#include "engine/ops/control/replacements.h"

namespace engine::internal {

// The nodes that `roots` need, themselves included, each after its inputs and control inputs. The walk follows only the
// edges that `follows` accepts; a control edge has the index -1. It does not recurse.
std::vector<Node*> nodes_behind(const std::vector<Output>& roots, const std::function<bool(Output)>& follows,
                                const Substitution& replace = {});

// Adds a node like `node`, where the current scopes put it.
Operation rebuild(const Node& node, const Operands& inputs, const Attrs& changed = {});

// Whether two runs of the node on the same inputs and variables can differ, as when it or a function of its is random.
bool varies(const Node& node);

// What stands for the values and nodes of a computation in its copy. Anything else stands for itself.
struct Replay {
  Substitution replace = {};
  std::unordered_map<Output, Value> values = {};
  std::unordered_map<const Node*, std::vector<Operation>> nodes = {};

  Value operator()(Output value) const;
  Values inputs_of(const Node& node) const;
  // Whether something else stands for one of its inputs or control inputs.
  bool reaches(const Node& node) const;
  // New nodes wait for what stands for the control inputs of `node`.
  Scope after_control_inputs(const Node& node) const;
  // Empty results are skipped, and a value that has a stand-in keeps it.
  void set(Node& node, const Values& results);
  void copy(Node& node);
};

// The results of the function that a call runs, built in its place.
Values inline_call(const Node& call, const Values& arguments);

}  // namespace engine::internal
