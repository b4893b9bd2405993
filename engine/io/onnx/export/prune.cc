// Finding what the outputs of an ONNX graph need, and renaming its values.
#include "engine/io/onnx/export/prune.h"

#include <algorithm>

namespace engine::internal::onnx_export {
namespace {

Names output_names(const pb::GraphProto& graph) {
  Names names;
  for (const pb::ValueInfoProto& output : graph.output()) names.insert(output.name());
  return names;
}

bool is_needed(const pb::NodeProto& node, const Names& needed) {
  return std::ranges::any_of(node.output(),
                             [&](const std::string& name) { return !name.empty() && needed.contains(name); });
}

template <class List, class Predicate>
void keep_if(List& list, const Predicate& keeps) {
  const auto end =
      std::stable_partition(list.pointer_begin(), list.pointer_end(), [&](auto* item) { return keeps(*item); });
  list.erase(list.begin() + (end - list.pointer_begin()), list.end());
}

}  // namespace

void for_each_graph(pb::GraphProto& graph, const std::function<void(pb::GraphProto&)>& visit) {
  visit(graph);
  for (pb::NodeProto& node : *graph.mutable_node()) {
    for (pb::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) for_each_graph(*attribute.mutable_g(), visit);
    }
  }
}

Names needed_names(const pb::GraphProto& graph, Names roots) {
  // Nodes come after their inputs, so one pass is enough but for a file that breaks that rule.
  std::vector<bool> taken(graph.node_size());
  for (bool grew = true; std::exchange(grew, false);) {
    for (int i = graph.node_size() - 1; i >= 0; --i) {
      const pb::NodeProto& node = graph.node(i);
      if (taken[i] || !is_needed(node, roots)) continue;
      taken[i] = grew = true;
      roots.insert(node.input().begin(), node.input().end());
      for (const pb::AttributeProto& attribute : node.attribute()) {
        if (attribute.has_g()) roots.merge(needed_names(attribute.g(), output_names(attribute.g())));
      }
    }
  }
  return roots;
}

void prune(pb::GraphProto& graph) {
  for_each_graph(graph, [](pb::GraphProto& part) {
    const Names outputs = output_names(part), needed = needed_names(part, outputs);
    const auto is_used = [&](const auto& named) { return needed.contains(named.name()); };
    keep_if(*part.mutable_node(), [&](const pb::NodeProto& node) { return is_needed(node, needed); });
    keep_if(*part.mutable_initializer(), is_used);
    keep_if(*part.mutable_sparse_initializer(), [&](const auto& sparse) { return is_used(sparse.values()); });
    keep_if(*part.mutable_value_info(),
            [&](const auto& info) { return is_used(info) && !outputs.contains(info.name()); });
  });
}

void rename_values(pb::GraphProto& graph, const std::unordered_map<std::string, std::string>& new_names) {
  const auto rename = [&](std::string& name) {
    if (const auto found = new_names.find(name); found != new_names.end()) name = found->second;
  };
  for_each_graph(graph, [&](pb::GraphProto& part) {
    for (pb::NodeProto& node : *part.mutable_node()) {
      rename(*node.mutable_name());
      std::ranges::for_each(*node.mutable_input(), rename);
      std::ranges::for_each(*node.mutable_output(), rename);
    }
    for (auto* infos : {part.mutable_output(), part.mutable_value_info()}) {
      for (pb::ValueInfoProto& info : *infos) rename(*info.mutable_name());
    }
  });
}

}  // namespace engine::internal::onnx_export
