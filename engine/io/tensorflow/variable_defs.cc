// Giving the variables of a GraphDef initial values and places in the collections.
#include "engine/io/tensorflow/variable_defs.h"

#include <unordered_set>

#include "engine/graph/registry.h"
#include "engine/graph/traits.h"
#include "engine/io/checkpoint/folder.h"
#include "engine/io/tensorflow/batch_norm_statistics.h"
#include "engine/io/tensorflow/checkpoint_fit.h"
#include "engine/io/weights/safetensors.h"
#include "engine/ops/state/training_state.h"
#include "engine/saved_model.h"
#include "engine/variables.h"

namespace engine::internal {
namespace {

bool is_assignment(const proto::NodeDef& node) { return has_trait(op_registry().find(node.op()), Trait::assignment); }

DType element_type(const proto::NodeDef& variable) { return from_proto(attr_of(variable.attr(), "dtype").type()); }

}  // namespace

VariableEditor::VariableEditor(proto::GraphDef& def)
    : def_(def), graph_(*def.mutable_node()), memberships_(take_memberships(def)) {
  for (const Membership& member : memberships_) members_.emplace(member.collection, member.node, member.output);
  for (const proto::NodeDef& node : def.node()) {
    if (attr_of(node.attr(), kVariableMark).b() && node.input_size() > 0) standing_reads_.emplace(node.input(0), &node);
  }
}

std::string VariableEditor::set_initial_value(const proto::NodeDef& variable, const Tensor& value) {
  const bool is_resource = variable.op() == "VarHandleOp";
  const Shape declared = from_proto(attr_of(variable.attr(), "shape").shape());
  const bool shape_fits =
      declared.is_compatible_with(value.shape()) || (variable.op() == "Variable" && declared.rank() == 0);
  require(value.dtype() == element_type(variable) && shape_fits,
          "the variable '{}' is {} {}, but its saved value is {} {}", variable.name(), element_type(variable), declared,
          value.dtype(), value.shape());

  const std::string name = variable.name() + "/Assign";
  proto::NodeDef* initializer = graph_.find(name);
  require(initializer == nullptr || is_assignment(*initializer),
          "the node '{}' has the name that a variable's initializer needs", name);
  if (initializer == nullptr) initializer = &graph_.add(name, "NoOp");
  initializer->clear_input();
  initializer->add_input(variable.name());
  initializer->add_input(graph_.add(variable.name() + "/saved_value", "Const", {}, constant_attrs(value)).name());
  replace_op(*initializer, is_resource ? "AssignVariableOp" : "Assign",
             {{is_resource ? "dtype" : "T", value.dtype()}, {std::string(kInitializerMark), true}});
  return name;
}

const proto::NodeDef& VariableEditor::standing_read(const proto::NodeDef& variable) {
  if (variable.op() != "VarHandleOp") return variable;
  const proto::NodeDef*& read = standing_reads_[variable.name()];
  if (read == nullptr) {
    read = &graph_.add(variable.name() + "/read", "ReadVariableOp", {variable.name()},
                       {{"dtype", element_type(variable)}, {std::string(kVariableMark), true}});
  }
  return *read;
}

bool VariableEditor::is_in(std::string_view collection, const proto::NodeDef& variable) const {
  const auto read = standing_reads_.find(variable.name());
  const proto::NodeDef& member = read == standing_reads_.end() ? variable : *read->second;
  return members_.contains({std::string(collection), graph_.position(member.name()), 0});
}

void VariableEditor::add_to(std::string_view collection, const proto::NodeDef& node, int output) {
  const int position = graph_.position(node.name());
  if (members_.emplace(collection, position, output).second)
    memberships_.push_back({std::string(collection), position, output});
}

void VariableEditor::finish() { put_memberships(memberships_, def_); }

void restore_checkpoint(proto::GraphDef& def, const ImportOptions& options, const std::set<std::string>& converted,
                        const LayerAliases& layers) {
  CheckpointReader checkpoint(options.checkpoint);
  CheckpointFit::upgrade_for(checkpoint, def, layers);
  const bool has_only_weights = !is_engine_checkpoint(options.checkpoint) && is_weights_file(options.checkpoint);
  VariableEditor editor(def);
  const proto::NodeDef* left_out = nullptr;
  std::set<std::string> restored;
  for (int i = 0, count = def.node_size(); i < count; ++i) {
    const proto::NodeDef& node = def.node(i);
    if (!is_variable(node)) continue;
    const bool is_training_state = attr_of(node.attr(), kTrainingStateMark).b();
    if (has_only_weights && is_training_state && !checkpoint.has_tensor(node.name())) continue;  // It starts afresh.
    // A variable that is in no collection may be a local one, which is never saved. It stays uninitialized.
    if (!checkpoint.has_tensor(node.name()) &&
        (converted.contains(node.name()) || !editor.is_in(kGlobalVariables, node))) {
      left_out = &node;
      continue;
    }
    editor.set_initial_value(node, checkpoint.get_tensor(node.name()));
    editor.add_to(kGlobalVariables, editor.standing_read(node));
    restored.insert(node.name());
  }
  if (restored.empty()) {
    require(left_out != nullptr, "the graph has no variables to take the weights of {}; leave out the checkpoint",
            options.checkpoint);
    checkpoint.get_tensor(left_out->name());  // It fails, listing the nearest names.
  }
  if (!options.partial_checkpoint) CheckpointFit::require_all_used(checkpoint, restored);
  editor.finish();
}

std::set<std::string> constants_to_variables(proto::GraphDef& def) {
  VariableEditor editor(def);
  const std::unordered_set<std::string> statistics = batch_norm_statistics(def);
  std::set<std::string> converted;
  std::unordered_set<std::string_view> initial_values;  // Of the variables that there are already.
  for (const proto::NodeDef& node : def.node()) {
    if (is_assignment(node) && node.input_size() > 1) initial_values.insert(node.input(1));
  }
  std::unordered_map<std::string_view, std::string> reads;
  const int count = def.node_size();
  for (int i = 0; i < count; ++i) {
    proto::NodeDef& node = *def.mutable_node(i);
    // A constant with a control input belongs to a branch or a loop.
    if (node.op() != "Const" || node.input_size() > 0 || initial_values.contains(node.name())) continue;
    const proto::TensorProto& stored = attr_of(node.attr(), "value").tensor();
    if (!is_floating(from_proto(stored.dtype())) || stored.tensor_shape().dim_size() == 0) continue;
    const Tensor value = from_proto(stored);
    if (value.size() == 0) continue;
    replace_op(node, "VarHandleOp", {{"dtype", value.dtype()}, {"shape", value.shape()}, {"shared_name", node.name()}});
    editor.set_initial_value(node, value);
    const proto::NodeDef& read = editor.standing_read(node);
    reads[node.name()] = read.name();
    converted.insert(node.name());
    editor.add_to(kGlobalVariables, read);
    if (!statistics.contains(node.name())) editor.add_to(kTrainableVariables, read);
  }
  for (int i = 0; i < count; ++i) {
    for (std::string& input : *def.mutable_node(i)->mutable_input()) {
      const auto read = reads.find(Edge(input).node);
      if (read != reads.end() && !input.starts_with('^')) input = read->second;
    }
  }
  editor.finish();
  return converted;
}

}  // namespace engine::internal
