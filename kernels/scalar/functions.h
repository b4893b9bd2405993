// The elementary functions that formulas are written in, for host and device.
#pragma once

#include <cmath>

#ifdef __CUDACC__
#define ENGINE_FORMULA __host__ __device__ inline
#else
#define ENGINE_FORMULA inline
#endif

namespace engine::internal::scalar {

// For one float or double. The CPU kernels specialize it for SIMD vectors, so that a formula which uses only these
// functions, operators and ?: serves both.
template <class T>
struct Math {
  static ENGINE_FORMULA T constant(double value) { return static_cast<T>(value); }
  static ENGINE_FORMULA T abs(T x) { return std::fabs(x); }
  static ENGINE_FORMULA T sqrt(T x) { return std::sqrt(x); }
  static ENGINE_FORMULA T exp(T x) { return std::exp(x); }
  static ENGINE_FORMULA T sigmoid(T x) { return 1 / (1 + std::exp(-x)); }
  static ENGINE_FORMULA T expm1(T x) { return std::expm1(x); }
  static ENGINE_FORMULA T log(T x) { return std::log(x); }
  static ENGINE_FORMULA T log1p(T x) { return std::log1p(x); }
  static ENGINE_FORMULA T pow(T x, T y) { return std::pow(x, y); }
  static ENGINE_FORMULA T sin(T x) { return std::sin(x); }
  static ENGINE_FORMULA T cos(T x) { return std::cos(x); }
  static ENGINE_FORMULA T tan(T x) { return std::tan(x); }
  static ENGINE_FORMULA T asin(T x) { return std::asin(x); }
  static ENGINE_FORMULA T acos(T x) { return std::acos(x); }
  static ENGINE_FORMULA T atan(T x) { return std::atan(x); }
  static ENGINE_FORMULA T atan2(T y, T x) { return std::atan2(y, x); }
  static ENGINE_FORMULA T sinh(T x) { return std::sinh(x); }
  static ENGINE_FORMULA T cosh(T x) { return std::cosh(x); }
  static ENGINE_FORMULA T tanh(T x) { return std::tanh(x); }
  static ENGINE_FORMULA T asinh(T x) { return std::asinh(x); }
  static ENGINE_FORMULA T acosh(T x) { return std::acosh(x); }
  static ENGINE_FORMULA T atanh(T x) { return std::atanh(x); }
  static ENGINE_FORMULA T erf(T x) { return std::erf(x); }
  static ENGINE_FORMULA T erfc(T x) { return std::erfc(x); }
};

}  // namespace engine::internal::scalar
