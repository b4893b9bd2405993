// The floats of 4 and 8 bits, which are held in a wider type.
#pragma once

#include "engine/graph.h"
#include "engine/io/onnx/element_types.h"

namespace engine::internal::onnx {

// The number that `code` stands for in such a type.
float decode_small_float(ElementType type, unsigned code);

// `x` rounded to such a type, in its `storage_type`; empty for float8e8m0, which has rounding modes of its own.
// Without `saturate`, what is out of range becomes infinite, or NaN in a type that has no infinity.
Value round_to_small_float(const Value& x, ElementType type, bool saturate);

}  // namespace engine::internal::onnx
