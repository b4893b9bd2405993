// Upgrading a checkpoint for a graph, and finding the weights that the graph leaves unused.
#include "engine/io/tensorflow/checkpoint_fit.h"

#include <algorithm>

#include "engine/core/fail.h"
#include "engine/io/checkpoint/upgrade.h"
#include "engine/io/tensorflow/graph_editor.h"
#include "engine/io/tensorflow/tensor_bundle.h"
#include "engine/ops/precision.h"

namespace engine::internal {
namespace {

// "dense/kernel" and "dense_2/kernel" have the same.
std::string without_numbers(std::string name) {
  std::erase_if(name, [](char c) { return c == '_' || (c >= '0' && c <= '9'); });
  return name;
}

// TensorFlow's checkpoints do not say what is trainable. A weight is known by being named as one of the graph's is.
std::vector<std::string> likely_weights(const TensorBundle& bundle, const std::set<std::string>& restored) {
  std::set<std::string> patterns;
  for (const std::string& name : restored) patterns.insert(without_numbers(name));
  std::vector<std::string> names = bundle.names();
  for (const auto& object : bundle.objects().nodes()) {
    for (const auto& tensor : object.attributes()) names.push_back(tensor.full_name());
  }
  std::erase_if(names, [&](const std::string& name) { return !patterns.contains(without_numbers(name)); });
  // A counter of steps is often just another "Variable".
  std::erase_if(names, [&](const std::string& name) {
    return restored.contains(name) || !is_floating(bundle.read(name).dtype());
  });
  return names;
}

}  // namespace

void CheckpointFit::upgrade_for(CheckpointReader& checkpoint, const proto::GraphDef& def, const LayerAliases& layers) {
  if (!checkpoint.own_) return;
  WantedVariables variables;
  for (const proto::NodeDef& node : def.node()) {
    if (!is_variable(node)) continue;
    variables.emplace(node.name(), WantedVariable{from_proto(attr_of(node.attr(), "dtype").type()),
                                                  from_proto(attr_of(node.attr(), "shape").shape()),
                                                  attr_of(node.attr(), kMasterCopyMark).b()});
  }
  const auto upgraded = std::make_shared<Checkpoint>(*checkpoint.own_);
  upgrade(*upgraded, layers, variables);
  checkpoint.own_ = upgraded;
}

void CheckpointFit::require_all_used(const CheckpointReader& checkpoint, const std::set<std::string>& restored) {
  std::vector<std::string> weights;
  if (checkpoint.own_) {
    for (const auto& [name, value] : checkpoint.own_->trainable_variables) weights.push_back(name);
  } else {
    weights = likely_weights(*checkpoint.bundle_, restored);
  }
  for (const std::string& name : weights) {
    require(restored.contains(name),
            "the checkpoint has the trainable variable '{}', which the graph lacks, so it is of another model; if the "
            "graph is meant to be a part of that, give --partial-checkpoint, or ImportOptions::partial_checkpoint",
            name);
  }
}

}  // namespace engine::internal
