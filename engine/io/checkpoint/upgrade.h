// Fitting a checkpoint to layers whose variables it names otherwise, or partly lacks.
#pragma once

#include <map>
#include <string>

#include "engine/io/checkpoint/format.h"
#include "engine/ops/weights/layer_names.h"

namespace engine::internal {

// Records that the layers in `checkpoint` are named in the order of construction, and which numbers were skipped.
void mark_layer_names(Checkpoint& checkpoint, const LayerAliases& layers);

struct WantedVariable {
  DType dtype;
  Shape shape;
  bool is_master_copy;
};
using WantedVariables = std::map<std::string, WantedVariable>;

// Release 0.1 saved each of eager mode's seeded streams under a key of its own.
void gather_seeded_streams(Checkpoint& checkpoint);

// Gives the checkpoint's layers the names that they have in the model, and adds what release 0.1 did not save.
void upgrade(Checkpoint& checkpoint, const LayerAliases& layers, const WantedVariables& variables);

}  // namespace engine::internal
