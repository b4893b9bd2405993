// What the formulas use of <cmath>, <cstdint> and <type_traits>. NVRTC has no such headers, and gets this for each.
#pragma once

// The file is given under three names, which `#pragma once` takes for three files.
#ifndef ENGINE_STANDARD_LIBRARY
#define ENGINE_STANDARD_LIBRARY

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;

#define INFINITY __uint_as_float(0x7f800000)
#define NAN __uint_as_float(0x7fc00000)
#define M_PI 3.14159265358979323846

namespace std {

using ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atan2, ::atanh, ::cos, ::cosh, ::sin, ::sinh, ::tan, ::tanh;
using ::ceil, ::fabs, ::floor, ::fmod, ::rint, ::trunc;
using ::erf, ::erfc, ::exp, ::expm1, ::log, ::log1p, ::pow, ::sqrt, ::tgamma;

template <class A, class B>
inline constexpr bool is_same_v = false;
template <class T>
inline constexpr bool is_same_v<T, T> = true;

template <class T>
inline constexpr bool is_floating_point_v = is_same_v<T, float> || is_same_v<T, double>;
template <class T>
inline constexpr bool is_integral_v = !is_floating_point_v<T>;
template <class T>
inline constexpr bool is_signed_v = T(-1) < T(1);

// Wider than the standard's, which is the same for a shift whose result is narrowed again.
template <class T>
using make_unsigned_t = uint64_t;

}  // namespace std

#endif
