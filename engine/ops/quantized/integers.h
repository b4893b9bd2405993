// Builders for integers that stand for real numbers, each as (integer - zero point) * scale.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/graph.h"

namespace engine::internal {

// x / scale, rounded half to even, plus the zero point, held within `bits` and given in the zero point's type. Here and
// below, scales and zero points are broadcast to the operand that they describe. With 0 bits, all of the type's count.
Value linear_quantize(const Value& x, const Value& scale, const Value& zero_point, int bits = 0);
// In the scale's type.
Value linear_dequantize(const Value& x, const Value& scale, const Value& zero_point);

// float32 as uint8, with the scale and the zero point that just cover its range and zero: those three, in that order.
std::vector<Value> dynamic_quantize(const Value& x);

// matmul(a - a_zero_point, b - b_zero_point) of 8-bit integers, exactly, in int32. A zero point may differ from row to
// row of a and from column to column of b.
Value integer_matmul(const Value& a, const Value& b, const Value& a_zero_point, const Value& b_zero_point);

// What the compiler makes of an IntegerMatMul and the ops that scale its result. After the product's four inputs come
// a float32 scale and perhaps a bias, each one number or one for each column.
inline constexpr std::string_view kScaledIntegerMatMul = "_ScaledIntegerMatMul";

}  // namespace engine::internal
