// Finding, adding and removing NodeDefs. Rewrites work on the GraphDef, where ops that the engine lacks are no
// different.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/io/tensorflow/attr_proto.h"

namespace engine::internal {

// Indexes the nodes of a graph or a function body by name. While it lives, only it may add or rename them.
class GraphEditor {
 public:
  explicit GraphEditor(NodeDefs& nodes);

  NodeDefs& nodes() const { return nodes_; }
  proto::NodeDef* find(std::string_view name) const;
  // These two fail on an unknown name.
  int position(std::string_view name) const;
  proto::NodeDef& at(std::string_view name) const { return nodes_[position(name)]; }

  // The node is named `name`, or else name_1, name_2...
  proto::NodeDef& add(std::string_view name, std::string_view op, const std::vector<std::string>& inputs = {},
                      const Attrs& attrs = {});

  // For each node, whether one of `roots`, which are names of nodes or tensors, depends on it.
  std::vector<bool> needed_by(const std::vector<std::string>& roots) const;

 private:
  NodeDefs& nodes_;
  std::unordered_map<std::string_view, int> positions_;
  std::unordered_map<std::string, int> last_suffix_;
};

// Gives the node another op and other attributes. Its name, inputs and device stay.
void replace_op(proto::NodeDef& node, std::string_view op, const Attrs& attrs);
Attrs constant_attrs(const Tensor& value);

bool is_call(const proto::NodeDef& node);
bool is_variable(const proto::NodeDef& node);

using FunctionsByName = std::unordered_map<std::string_view, const proto::FunctionDef*>;
FunctionsByName functions_by_name(const proto::GraphDef& def);

// Removes the nodes and functions that `roots` do not need.
void keep_only(proto::GraphDef& def, const std::vector<std::string>& roots);

}  // namespace engine::internal
