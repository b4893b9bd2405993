// The ops on shapes and positions that gradient rules of arithmetic use, built by name.
#pragma once

#include "engine/array.h"
#include "engine/math.h"
#include "engine/ops/support.h"

namespace engine {
inline namespace by_name {

using internal::make_op;

inline Value cast_axis(const Value& x, const Value& axes) { return reshape(cast(axes, int32), {-1}) % rank(x); }
inline Value reduced_shape(const Value& dims, const Operand& axes) {
  const Value count = size(dims), ones = reshape(cast(axes, int32), {-1}) % count;
  return make_op("DynamicStitch", {range(count), ones, dims, ones_like(ones)});
}

}  // namespace by_name
}  // namespace engine
