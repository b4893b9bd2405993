// ONNX's Reshape, in which a 0 stands for the input's length, in a GraphDef.
#pragma once

#include "proto/graph.pb.h"

namespace engine::internal {

// TensorFlow ignores kZeroCopiesMark, so each Reshape that has it gets nodes that replace the zeros of its new shape.
void spell_out_zero_copies(proto::GraphDef& def);
// Removes those nodes again, since they hide from shape inference what is known of the new shape.
void fold_zero_copies(proto::GraphDef& def);

}  // namespace engine::internal
