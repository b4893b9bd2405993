// Fitting a checkpoint to layers whose variables it names otherwise, or partly lacks.
#pragma once

#include <string>

#include "engine/io/checkpoint/format.h"

namespace engine::internal {

class GraphData;

// Records that the layers in `checkpoint` are named in the order of construction.
void mark_layer_names(Checkpoint& checkpoint);

// Without that record they are named in the order of first call, as in release 0.1. This gives them the names that the
// same layers have in `graph`, or in eager mode if that is null.
void upgrade_layer_names(Checkpoint& checkpoint, GraphData* graph);

// If `variable` is a BatchNorm's count of updates, and the checkpoint has only the statistics, adds the count.
void supply_update_count(Checkpoint& checkpoint, const std::string& variable);

}  // namespace engine::internal
