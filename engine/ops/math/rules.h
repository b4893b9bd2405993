// What the families of arithmetic ops share.
#pragma once

#include <string_view>

#include "engine/array.h"
#include "engine/math.h"
#include "engine/ops/composite.h"
#include "engine/ops/math/register.h"
#include "engine/ops/precision.h"
#include "engine/ops/support.h"

namespace engine::internal {

// The types that can be negative, for signatures.
inline constexpr std::string_view kSignedTypes = "float|int8|int16|int32|int64";

// `def` under another name, which lowers to `def`.
OpDef synonym_of(const OpDef& def, std::string_view name);

// The shape rule of an op whose inputs and output all have one shape.
void merged_shape(ShapeContext& context);

// The root of a sum of squares. At 0, where the root's slope is infinite, the gradient is 0.
Value root_of(const Value& sum, std::string_view name = {});

// `axis`, or 0 if it was left out.
inline Operand axis_or_first(const Operand& axis) { return axis.has_value() ? axis : Operand(0); }

}  // namespace engine::internal
