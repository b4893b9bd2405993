// The formulas of comparisons, logic and bits. Booleans arrive as bytes that are 0 or 1.
#pragma once

#include <type_traits>

#include "kernels/scalar/functions.h"

namespace engine::internal::scalar {

struct Equal {
  template <class T>
  ENGINE_FORMULA bool operator()(T x, T y) const {
    return x == y;
  }
};

struct NotEqual {
  template <class T>
  ENGINE_FORMULA bool operator()(T x, T y) const {
    return x != y;
  }
};

struct Less {
  template <class T>
  ENGINE_FORMULA bool operator()(T x, T y) const {
    return x < y;
  }
};

struct LessEqual {
  template <class T>
  ENGINE_FORMULA bool operator()(T x, T y) const {
    return x <= y;
  }
};

struct IsNan {
  template <class T>
  ENGINE_FORMULA bool operator()(T x) const {
    return x != x;
  }
};

struct IsInf {
  template <class T>
  ENGINE_FORMULA bool operator()(T x) const {
    return std::fabs(x) == T(INFINITY);
  }
};

struct IsFinite {
  template <class T>
  ENGINE_FORMULA bool operator()(T x) const {
    return std::fabs(x) < T(INFINITY);
  }
};

struct Select {
  template <class T>
  ENGINE_FORMULA T operator()(unsigned char condition, T x, T y) const {
    return condition != 0 ? x : y;
  }
};

struct Not {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return x ^ 1;
  }
};

struct And {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    return x & y;
  }
};

struct Or {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    return x | y;
  }
};

struct Xor {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    return x ^ y;
  }
};

struct Invert {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return ~x;
  }
};

// A count of bits, clamped to those by which a T can be shifted.
template <class T>
ENGINE_FORMULA T shift_count(T y) {
  constexpr T kMost = sizeof(T) * 8 - 1;
  return y > kMost ? kMost : y > 0 ? y : T(0);
}

struct LeftShift {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    return static_cast<T>(static_cast<std::make_unsigned_t<T>>(x) << shift_count(y));
  }
};

struct RightShift {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    return x >> shift_count(y);
  }
};

}  // namespace engine::internal::scalar
