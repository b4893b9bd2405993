// TensorFlow 1's TensorArrays as tensor lists: the flow, a number that only ordered the ops, becomes the list itself.
#pragma once

#include "engine/graph/op_def.h"

namespace engine::internal {

// Whether input 0 is the handle of a TensorArray.
bool takes_tensor_array(const Node& node);

// The parts of a translation. `arguments` are the inputs between the handle and the flow.
Value new_array(const Node& node, const Value& size);
bool writes_to_array(const Node& node);
Values read_array(const Node& node, const Value& list, const Values& arguments);
Value write_array(const Node& node, const Value& list, const Values& arguments, bool may_grow);

// Builds the outputs of `node`, but for a handle, from its inputs but for a handle. `array` made that handle.
Values translate_tensor_array_op(const Node& node, const Node* array, const Values& inputs);

}  // namespace engine::internal
