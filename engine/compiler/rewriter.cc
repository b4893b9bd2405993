// Use lists, kept true through every change.
#include "engine/compiler/rewriter.h"

#include "engine/compiler/patterns.h"
#include "engine/graph/signature.h"

namespace engine::internal {

Rewriter::Rewriter(Specialized& program, const KernelTable& kernels) : program_(program), kernels_(kernels) {
  for (Node* node : program.nodes) {
    for (const Output& input : node->inputs) readers_[input].push_back(node);
  }
  for (const Output& fetch : program.fetches) readers_[fetch].push_back(nullptr);
}

void Rewriter::apply(std::initializer_list<Rule> rules) {
  for (Node* node : program_.nodes) {
    for (const Rule& rule : rules) {
      if (node->type == rule.op && !removed_.contains(node) && is_static(*node)) rule.apply(*this, *node);
    }
  }
  std::erase_if(program_.nodes, [&](const Node* node) { return removed_.contains(node); });
}

Node* Rewriter::sole_reader(Output value) {
  const std::vector<Node*>& all = readers_[value];
  return all.size() == 1 && all[0] != nullptr && is_static(*all[0]) ? all[0] : nullptr;
}

void Rewriter::set_inputs(Node& node, std::vector<Output> inputs) {
  for (const Output& input : node.inputs) std::erase(readers_[input], &node);
  node.inputs = std::move(inputs);
  for (const Output& input : node.inputs) readers_[input].push_back(&node);
}

void Rewriter::become(Node& node, const OpDef& op, Attrs attrs, std::vector<Output> inputs) {
  node.type = op.name;
  node.def = &op;
  node.attrs = std::move(attrs);
  node.implied_attrs.clear();
  set_inputs(node, std::move(inputs));
}

void Rewriter::remove(Node& node) {
  removed_.insert(&node);
  for (const Output& input : node.inputs) std::erase(readers_[input], &node);
}

OpDef compiler_op(std::string_view name) {
  OpDef def{.signature = text("{}(inputs: *Tin) -> (outputs: *Tout)", name)};
  parse_signature(def);
  return def;
}

}  // namespace engine::internal
