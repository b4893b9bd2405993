// Lists that change in place, for the loop gradients that TensorFlow 1 wrote into its training graphs.
#pragma once

#include "engine/graph/op_def.h"

namespace engine::internal {

// Whether the node belongs to such a gradient: it works on a stack, or on the gradient of a TensorArray.
bool is_legacy_loop_gradient(const Node& node);

// Builds the outputs of an op on a TensorArray that is a cell, in which what is written twice adds up.
Values translate_array_op_to_cell(const Node& node, const Values& inputs);

}  // namespace engine::internal
