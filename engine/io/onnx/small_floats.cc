// Decoding the floats of 4 and 8 bits, and rounding to them.
#include "engine/io/onnx/small_floats.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/array.h"
#include "engine/math.h"

namespace engine::internal::onnx {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN(), kInfinity = std::numeric_limits<float>::infinity();

struct Format {
  ElementType type;
  int mantissa_bits;
  int bias;
  float largest;
  bool has_negative_zero;  // If not, that code is NaN.
};

constexpr Format kFormats[] = {
    {ElementType::float8e4m3fn, 3, 7, 448, true},  {ElementType::float8e4m3fnuz, 3, 8, 240, false},
    {ElementType::float8e5m2, 2, 15, 57344, true}, {ElementType::float8e5m2fnuz, 2, 16, 57344, false},
    {ElementType::float4e2m1, 1, 1, 6, true},
};

}  // namespace

float decode_small_float(ElementType type, unsigned code) {
  if (type == ElementType::float8e8m0) return code == 255 ? kNan : std::ldexp(1.0f, static_cast<int>(code) - 127);
  const Format& format = *std::ranges::find(kFormats, type, &Format::type);
  const unsigned sign_bit = 1U << (bit_width(type) - 1), one = 1U << format.mantissa_bits;
  if (code == sign_bit && !format.has_negative_zero) return kNan;
  const int exponent = static_cast<int>((code & (sign_bit - 1)) / one);
  const unsigned mantissa = code % one + (exponent > 0 ? one : 0);
  float size = std::ldexp(static_cast<float>(mantissa), std::max(exponent, 1) - format.bias - format.mantissa_bits);
  if (size > format.largest) size = mantissa == one ? kInfinity : kNan;
  return (code & sign_bit) != 0 ? -size : size;
}

Value round_to_small_float(const Value& x, ElementType type, bool saturate) {
  const Format* format = std::ranges::find(kFormats, type, &Format::type);
  if (format == std::end(kFormats)) return {};
  // Past twice the largest number all overflows alike, and the limit keeps infinities out of the arithmetic.
  const float limit = saturate || type == ElementType::float4e2m1 ? format->largest : 2 * format->largest;
  const Value wide = minimum(maximum(cast(x, float32), -limit), limit);
  const Value power = bitcast(bitwise_and(bitcast(wide, int32), 0x7f800000), float32);
  const Value step = maximum(power, std::ldexp(1.0f, 1 - format->bias)) * std::ldexp(1.0f, -format->mantissa_bits);
  Value rounded = engine::round(wide / step) * step;
  if (!format->has_negative_zero) rounded = where(equal(rounded, 0), 0, rounded);
  if (limit != format->largest) {
    const Value overflow = rounded * (type == ElementType::float8e5m2 ? kInfinity : kNan);
    rounded = where(engine::abs(rounded) > format->largest, overflow, rounded);
  }
  return cast(rounded, storage_type(type));
}

}  // namespace engine::internal::onnx
