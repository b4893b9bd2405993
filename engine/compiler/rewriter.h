// Changes a specialized program in place, by tables of rules.
#pragma once

#include <initializer_list>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "engine/compiler/specialize.h"

namespace engine::internal {

// The order of the nodes stands in for control edges, so no node moves. A rule turns the last node of its pattern into
// the result, whose readers then need no change, and whose operands all come before it.
class Rewriter {
 public:
  struct Rule {
    std::string_view op;
    void (*apply)(Rewriter&, Node&);
  };

  Rewriter(Specialized& program, const KernelTable& kernels);

  // One sweep in order. Each node whose shapes are known is offered to the rules for its op.
  void apply(std::initializer_list<Rule> rules);

  const Specialized& program() const { return program_; }
  const KernelTable& kernels() const { return kernels_; }

  // Once for each time that they read the value; null stands for a fetch.
  const std::vector<Node*>& readers(Output value) { return readers_[value]; }
  // Null if the value is fetched, or read more than once, or by a node whose shapes are not known.
  Node* sole_reader(Output value);

  void set_inputs(Node& node, std::vector<Output> inputs);
  // The node keeps its outputs and its place.
  void become(Node& node, const OpDef& op, Attrs attrs, std::vector<Output> inputs);
  // For a node whose work another has taken over. It stays in the graph, so that one may go on describing it.
  void remove(Node& node);

 private:
  Specialized& program_;
  const KernelTable& kernels_;
  std::unordered_map<Output, std::vector<Node*>> readers_;
  std::unordered_set<const Node*> removed_;
};

// The definition of an op that only passes make, whose nodes are given their outputs and never inferred.
OpDef compiler_op(std::string_view name);

}  // namespace engine::internal
