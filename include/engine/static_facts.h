// Checks and conversions for those who write builders and gradient rules of their own. Errors cite the caller's line.
#pragma once

#include <vector>

#include "engine/operand.h"

namespace engine {

/// Whether both shapes are fully known and the same, so that no broadcast can happen between them.
bool shapes_fully_specified_and_equal(const Operand& x, const Operand& y);

/// The shape that a reduction over `axes` gives when it keeps them: `input_shape` with 1 at those axes.
Value reduced_shape(const Operand& input_shape, const Operand& axes);
/// The axes of `input` that `axis` names, as an int32 vector without negative ones. Left out, it names them all.
Value cast_axis(const Operand& input, const Operand& axis = {});

/// Fails unless the type of `input` is one of `types`.
void check_allowed_types(const Operand& input, const std::vector<DType>& types);
/// The one type that `inputs` have once literals have taken that of the others. Fails if there are several.
DType check_data_types(const Operands& inputs);
/// `inputs` as Values of that type.
std::vector<Value> apply_data_type_coercion(const Operands& inputs);

}  // namespace engine
