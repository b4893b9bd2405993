// The notation in which ops declare their inputs, outputs and types.
#pragma once

#include "engine/graph/op_def.h"

namespace engine::internal {

// Fills in the name, type variables, inputs and outputs of `def` from its signature.
void parse_signature(OpDef& def);

}  // namespace engine::internal
