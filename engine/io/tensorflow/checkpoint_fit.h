// Fitting a checkpoint to a graph, and telling one that holds its weights from one of a larger model.
#pragma once

#include <set>
#include <string>

#include "engine/ops/weights/layer_names.h"
#include "engine/saved_model.h"
#include "proto/graph.pb.h"

namespace engine::internal {

class CheckpointFit {
 public:
  // Upgrades one of Saver's checkpoints, as Saver::restore does.
  static void upgrade_for(CheckpointReader& checkpoint, const proto::GraphDef& def, const LayerAliases& layers);

  // Fails if the checkpoint has a weight that is not among `restored`. An optimizer's state is no weight.
  static void require_all_used(const CheckpointReader& checkpoint, const std::set<std::string>& restored);
};

}  // namespace engine::internal
