// Reading and writing a variable through its handle, for lowerings.
#pragma once

#include "engine/ops/support.h"

namespace engine::internal {

Value read_variable(const Value& handle, DType dtype);
void write_variable(const Value& handle, const Value& value);

// For shape rules: the shape of the variable that is input `index`, after checking that it holds `dtype`.
Shape variable_shape(const NodeView& context, int index, DType dtype);

}  // namespace engine::internal
