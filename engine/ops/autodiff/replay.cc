// Walking and copying nodes with the ordinary builders, so that the copy may be eager, or inside a loop.
#include "engine/ops/autodiff/replay.h"

#include <algorithm>
#include <unordered_set>

#include "engine/graph/build.h"
#include "engine/graph/function.h"
#include "engine/graph/nested_nodes.h"
#include "engine/graph/subgraph.h"
#include "engine/graph/traits.h"
#include "engine/inputs.h"

namespace engine::internal {

std::vector<Node*> nodes_behind(const std::vector<Output>& roots, const std::function<bool(Output)>& follows,
                                const Substitution& replace) {
  std::vector<Node*> order;
  std::unordered_set<const Node*> seen;
  std::vector<std::pair<Node*, size_t>> stack;  // A node, and its next edge to visit.
  const auto visit = [&](Output edge) {
    edge = edge.index < 0 ? Output{replace(edge.node), -1} : replace(edge);
    if (follows(edge) && seen.insert(edge.node).second) stack.emplace_back(edge.node, 0);
  };
  for (const Output& root : roots) {
    visit(root);
    while (!stack.empty()) {
      Node* node = stack.back().first;
      const size_t next = stack.back().second++, count = node->inputs.size();
      if (next < count + node->control_inputs.size()) {
        visit(next < count ? node->inputs[next] : Output{node->control_inputs[next - count], -1});
      } else {
        order.push_back(node);
        stack.pop_back();
      }
    }
  }
  return order;
}

Operation rebuild(const Node& node, const Operands& inputs, const Attrs& changed) {
  Attrs attrs = node.attrs;
  // TensorFlow's notes on shapes and placement are about the original.
  std::erase_if(attrs, [](const auto& attr) { return attr.first == "_output_shapes" || attr.first == "_class"; });
  for (const auto& [name, value] : changed) set_attr(attrs, name, value);
  Operation copy = make_operation(node.type, inputs, std::move(attrs));
  Access::node(copy).custom_gradient = node.custom_gradient;
  return copy;
}

bool varies(const Node& node) {
  if (node.effect == Effect::none) return false;
  return std::ranges::any_of(nested_nodes(node), [](const Node* part) {
    return part->def != nullptr && part->def->effect != Effect::none &&
           (find_attr(part->def->attrs, "seed") != nullptr || has_trait(*part, Trait::application));
  });
}

Value Replay::operator()(Output value) const {
  const auto found = values.find(replace(value));
  return found != values.end() ? found->second : Access::value(replace(value));
}

Values Replay::inputs_of(const Node& node) const {
  Values inputs;
  for (const Output& input : node.inputs) inputs.push_back((*this)(input));
  return inputs;
}

bool Replay::reaches(const Node& node) const {
  return std::ranges::any_of(node.inputs, [&](Output input) { return values.contains(replace(input)); }) ||
         std::ranges::any_of(node.control_inputs, [&](Node* before) { return nodes.contains(replace(before)); });
}

Scope Replay::after_control_inputs(const Node& node) const {
  BuildContext context = build_context();
  for (Node* before : node.control_inputs) {
    const auto found = nodes.find(replace(before));
    if (found == nodes.end()) {
      context.control_inputs.push_back(Access::operation(*before));
    } else {
      context.control_inputs.insert(context.control_inputs.end(), found->second.begin(), found->second.end());
    }
  }
  if (!node.device.empty()) context.device = node.device;
  return enter(std::move(context));
}

void Replay::set(Node& node, const Values& results) {
  std::vector<Operation>& operations = nodes[&node];
  for (int i = 0; i < std::ssize(results); ++i) {
    if (!results[i].has_value()) continue;
    values.emplace(Output{&node, i}, results[i]);
    operations.push_back(results[i].operation());
  }
}

void Replay::copy(Node& node) {
  const Scope scope = after_control_inputs(node);
  const Operation made = rebuild(node, inputs_of(node));
  set(node, made.outputs());
  nodes[&node] = {made};
}

Values inline_call(const Node& call, const Values& arguments) {
  const Function& function = call.attr<FunctionRef>("f").get();
  Replay replay;
  for (size_t i = 0; i < arguments.size(); ++i) replay.set(*function.arguments.at(i).node, {arguments[i]});
  for (Node* node : schedule({function.arguments, function.results, function.control_results})) replay.copy(*node);
  Node end;
  end.control_inputs = function.control_results;
  const Scope scope = replay.after_control_inputs(end);
  Values results;
  for (const Output& result : function.results) results.push_back(identity(replay(result)));
  return results;
}

}  // namespace engine::internal
