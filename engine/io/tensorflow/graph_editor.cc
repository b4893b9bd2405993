// Finding, adding and removing NodeDefs.
#include "engine/io/tensorflow/graph_editor.h"

#include <algorithm>
#include <unordered_set>

namespace engine::internal {
namespace {

// In linear time, and in order.
template <class Item, class Keep>
void filter(google::protobuf::RepeatedPtrField<Item>& items, const Keep& keep) {
  int kept = 0;
  for (int i = 0; i < items.size(); ++i) {
    if (keep(items[i], i)) items.SwapElements(i, kept++);
  }
  items.DeleteSubrange(kept, items.size() - kept);
}

void remove_unused_functions(proto::GraphDef& def) {
  if (!def.has_library()) return;
  proto::FunctionDefLibrary& library = *def.mutable_library();
  std::unordered_multimap<std::string_view, NodeDefs*> bodies;
  for (auto& function : *library.mutable_function())
    bodies.emplace(function.signature().name(), function.mutable_node_def());
  std::unordered_set<std::string> used;
  std::vector<NodeDefs*> pending = {def.mutable_node()};
  const auto use = [&](const std::string& name) {
    const auto body = bodies.find(name);
    if (body != bodies.end() && used.insert(name).second) pending.push_back(body->second);
  };
  for (const auto& gradient : library.gradient()) use(gradient.gradient_func());
  for (const auto& gradient : library.registered_gradients()) use(gradient.gradient_func());
  while (!pending.empty()) {
    NodeDefs& nodes = *pending.back();
    pending.pop_back();
    for (proto::NodeDef& node : nodes) {
      use(node.op());
      for_each_value(*node.mutable_attr(), [&](const proto::AttrValue& value) {
        if (value.has_func()) use(value.func().name());
        for (const proto::NameAttrList& call : value.list().func()) use(call.name());
      });
    }
  }
  filter(*library.mutable_function(), [&](const auto& item, int) { return used.contains(item.signature().name()); });
  filter(*library.mutable_gradient(), [&](const auto& item, int) { return used.contains(item.function_name()); });
}

// TensorFlow refuses a node that asks to be beside a missing one.
void remove_dangling_colocations(const GraphEditor& editor) {
  for (proto::NodeDef& node : editor.nodes()) {
    const auto exists = [&](std::string_view group) {
      return editor.find(group.substr(group.find('@') + 1)) != nullptr;
    };
    if (!std::ranges::all_of(attr_of(node.attr(), "_class").list().s(), exists))
      erase_attr(*node.mutable_attr(), "_class");
  }
}

}  // namespace

GraphEditor::GraphEditor(NodeDefs& nodes) : nodes_(nodes) {
  for (int i = 0; i < nodes.size(); ++i) {
    if (!positions_.emplace(nodes[i].name(), i).second) {
      fail(ErrorCode::already_exists, "two nodes are named '{}'", nodes[i].name());
    }
  }
}

proto::NodeDef* GraphEditor::find(std::string_view name) const {
  const auto found = positions_.find(name);
  return found == positions_.end() ? nullptr : &nodes_[found->second];
}

int GraphEditor::position(std::string_view name) const {
  const auto found = positions_.find(name);
  if (found == positions_.end()) fail(ErrorCode::not_found, "'{}' is used, but is not a node of the graph", name);
  return found->second;
}

proto::NodeDef& GraphEditor::add(std::string_view name, std::string_view op, const std::vector<std::string>& inputs,
                                 const Attrs& attrs) {
  std::string free_name(name);
  while (positions_.contains(free_name)) free_name = text("{}_{}", name, ++last_suffix_[std::string(name)]);
  proto::NodeDef& node = *nodes_.Add();
  node.set_name(free_name);
  positions_.emplace(node.name(), nodes_.size() - 1);
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
  replace_op(node, op, attrs);
  return node;
}

std::vector<bool> GraphEditor::needed_by(const std::vector<std::string>& roots) const {
  std::vector<bool> needed(nodes_.size());
  std::vector<std::string_view> pending(roots.begin(), roots.end());
  while (!pending.empty()) {
    const int node = position(Edge(pending.back()).node);
    pending.pop_back();
    if (!needed[node]) pending.insert(pending.end(), nodes_[node].input().begin(), nodes_[node].input().end());
    needed[node] = true;
  }
  return needed;
}

void replace_op(proto::NodeDef& node, std::string_view op, const Attrs& attrs) {
  node.set_op(op);
  node.clear_attr();
  node.clear_experimental_type();
  for (const auto& [name, attr] : attrs) to_proto(attr, mutable_attr(*node.mutable_attr(), name));
}

Attrs constant_attrs(const Tensor& value) { return {{"dtype", value.dtype()}, {"value", value}}; }

bool is_call(const proto::NodeDef& node) {
  return node.op() == "PartitionedCall" || node.op() == "StatefulPartitionedCall";
}

bool is_variable(const proto::NodeDef& node) {
  return node.op() == "VarHandleOp" || node.op() == "VariableV2" || node.op() == "Variable";
}

FunctionsByName functions_by_name(const proto::GraphDef& def) {
  FunctionsByName functions;
  for (const proto::FunctionDef& function : def.library().function())
    functions.emplace(function.signature().name(), &function);
  return functions;
}

void keep_only(proto::GraphDef& def, const std::vector<std::string>& roots) {
  const std::vector<bool> needed = GraphEditor(*def.mutable_node()).needed_by(roots);
  filter(*def.mutable_node(), [&](const proto::NodeDef&, int position) { return needed[position]; });
  remove_dangling_colocations(GraphEditor(*def.mutable_node()));
  remove_unused_functions(def);
  def.clear_debug_info();
}

}  // namespace engine::internal
