// Telling a checkpoint that holds a graph's weights from one of a larger model.
#pragma once

#include <set>
#include <string>

#include "engine/saved_model.h"

namespace engine::internal {

class CheckpointFit {
 public:
  // Fails if the checkpoint has a weight that is not among `restored`. An optimizer's state is no weight.
  static void require_all_used(const CheckpointReader& checkpoint, const std::set<std::string>& restored);
};

}  // namespace engine::internal
