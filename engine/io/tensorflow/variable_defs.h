// Giving the variables of a GraphDef initial values and places in the collections, as `variable()` would have.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/graph_files.h"
#include "engine/io/tensorflow/collections.h"
#include "engine/io/tensorflow/graph_editor.h"
#include "engine/ops/weights/layer_names.h"

namespace engine::internal {

class VariableEditor {
 public:
  explicit VariableEditor(proto::GraphDef& def);

  GraphEditor& graph() { return graph_; }

  // Makes `value` what the initializer of `variable` assigns, and gives the initializer's name.
  std::string set_initial_value(const proto::NodeDef& variable, const Tensor& value);
  // The node whose output a Variable is: a marked read of a resource, added if need be, or a reference variable itself.
  const proto::NodeDef& standing_read(const proto::NodeDef& variable);

  bool is_in(std::string_view collection, const proto::NodeDef& variable) const;
  void add_to(std::string_view collection, const proto::NodeDef& node, int output = 0);

  // Writes the collections back into the GraphDef.
  void finish();

 private:
  proto::GraphDef& def_;
  GraphEditor graph_;
  std::vector<Membership> memberships_;
  std::set<std::tuple<std::string, int, int64_t>> members_;
  std::unordered_map<std::string, const proto::NodeDef*> standing_reads_;
};

// See ImportOptions for these two. The first gives the new variables, which the checkpoint need not have.
std::set<std::string> constants_to_variables(proto::GraphDef& def);
void restore_checkpoint(proto::GraphDef& def, const ImportOptions& options, const std::set<std::string>& converted,
                        const LayerAliases& layers);

}  // namespace engine::internal
