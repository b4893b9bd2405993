// The formulas of arithmetic. Signed integers are taken to wrap.
#pragma once

#include <type_traits>

#include "kernels/scalar/functions.h"

namespace engine::internal::scalar {

struct Add {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    return x + y;
  }
};

struct Sub {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    return x - y;
  }
};

struct Mul {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    return x * y;
  }
};

struct Neg {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return -x;
  }
};

struct Square {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return x * x;
  }
};

struct SquaredDifference {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    return (x - y) * (x - y);
  }
};

// NaN if either is.
struct Maximum {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    const T larger = x < y ? y : x;
    return y != y ? y : larger;
  }
};

struct Minimum {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    const T smaller = y < x ? y : x;
    return y != y ? y : smaller;
  }
};

struct Abs {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    if constexpr (std::is_floating_point_v<T>) {
      return std::fabs(x);
    } else {
      return x < 0 ? -x : x;
    }
  }
};

struct Sign {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return x != x ? x : x > 0 ? T(1) : x < 0 ? T(-1) : T(0);
  }
};

struct Floor {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return std::floor(x);
  }
};

struct Ceil {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return std::ceil(x);
  }
};

// Ties go to the even neighbour.
struct Round {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return std::rint(x);
  }
};

struct Reciprocal {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return 1 / x;
  }
};

struct Sqrt {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::sqrt(x);
  }
};

struct Rsqrt {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return 1 / Math<T>::sqrt(x);
  }
};

// These three take the result y and its gradient. A zero gradient stays zero where the slope is infinite.
struct ReciprocalGrad {
  template <class T>
  ENGINE_FORMULA T operator()(T y, T dy) const {
    return dy == 0 ? T(0) : -dy * y * y;
  }
};

struct SqrtGrad {
  template <class T>
  ENGINE_FORMULA T operator()(T y, T dy) const {
    return dy == 0 ? T(0) : T(0.5) * dy / y;
  }
};

struct RsqrtGrad {
  template <class T>
  ENGINE_FORMULA T operator()(T y, T dy) const {
    return dy == 0 ? T(0) : T(-0.5) * (dy * y) * (y * y);
  }
};

struct MulNoNan {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    return y == 0 ? T(0) : x * y;
  }
};

struct DivNoNan {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    return y == 0 ? T(0) : x / y;
  }
};

struct Xdivy {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    return x == 0 ? T(0) : x / y;
  }
};

// A formula with `rejects` is never applied to an integer second operand for which that holds: the run fails instead.
struct NeedsDivisor {
  static constexpr const char* kRejection = "integer division by zero";
  template <class T>
  static ENGINE_FORMULA bool rejects(T y) {
    return y == 0;
  }
};

// Dividing the lowest integer by -1 traps on x86, so that divisor is set apart.
template <class T>
ENGINE_FORMULA bool is_minus_one(T y) {
  return std::is_signed_v<T> && y == T(-1);
}

// Integers round toward zero.
struct Div : NeedsDivisor {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    if constexpr (std::is_integral_v<T>) {
      return is_minus_one(y) ? T(0) - x : x / y;
    } else {
      return x / y;
    }
  }
};

struct TruncateDiv : NeedsDivisor {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    if constexpr (std::is_floating_point_v<T>) {
      return std::trunc(x / y);
    } else {
      return Div()(x, y);
    }
  }
};

struct TruncateMod : NeedsDivisor {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    if constexpr (std::is_floating_point_v<T>) {
      return std::fmod(x, y);
    } else {
      return is_minus_one(y) ? T(0) : x % y;
    }
  }
};

struct FloorDiv : NeedsDivisor {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    if constexpr (std::is_floating_point_v<T>) {
      return std::floor(x / y);
    } else {
      return Div()(x, y) - (TruncateMod()(x, y) != 0 && (x > 0) != (y > 0));
    }
  }
};

struct FloorMod : NeedsDivisor {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    const T rest = TruncateMod()(x, y);
    return rest != 0 && (rest > 0) != (y > 0) ? rest + y : rest;
  }
};

struct IntegerPow {
  static constexpr const char* kRejection = "an integer cannot be raised to a negative power; cast it to a float";
  template <class T>
  static ENGINE_FORMULA bool rejects(T y) {
    return y < 0;
  }

  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    T power = 1;
    for (; y > 0; y >>= 1, x *= x) {
      if (y & 1) power *= x;
    }
    return power;
  }
};

}  // namespace engine::internal::scalar
