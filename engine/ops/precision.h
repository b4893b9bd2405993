// Arithmetic in float32 for the 16-bit floats, whose squares overflow and whose sums stop growing.
#pragma once

#include <string_view>

#include "engine/graph/op_def.h"
#include "engine/operand.h"

namespace engine::internal {

// float32 for a 16-bit float, and any other type as it is.
constexpr DType compute_type(DType dtype) { return dtype == float16 || dtype == bfloat16 ? float32 : dtype; }

// `value` in that type.
Value widened(const Value& value);

// `operand`, ready to be combined with a widened value of type `dtype`. A literal is not rounded to 16 bits on the way.
Value widened_for(DType dtype, const Operand& operand);

// Gives a 16-bit node the lowering and the gradient of the same op in float32, so that they round once, at the end.
// The compiler does as much for a single kernel.
OpDef computed_in_float32(OpDef def);

// On the handle of an optimizer's float32 copy of a 16-bit variable. Zeros are a valid state for it.
inline constexpr std::string_view kMasterCopyMark = "_master_copy";

}  // namespace engine::internal
