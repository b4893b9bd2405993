// The formulas of transcendental functions. Each takes numbers or SIMD vectors.
#pragma once

#include "kernels/scalar/functions.h"

namespace engine::internal::scalar {

struct Exp {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::exp(x);
  }
};

struct Expm1 {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::expm1(x);
  }
};

struct Log {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::log(x);
  }
};

struct Log1p {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::log1p(x);
  }
};

struct Sin {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::sin(x);
  }
};

struct Cos {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::cos(x);
  }
};

struct Tan {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::tan(x);
  }
};

struct Asin {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::asin(x);
  }
};

struct Acos {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::acos(x);
  }
};

struct Atan {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::atan(x);
  }
};

struct Sinh {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::sinh(x);
  }
};

struct Cosh {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::cosh(x);
  }
};

struct Tanh {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::tanh(x);
  }
};

struct Asinh {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::asinh(x);
  }
};

struct Acosh {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::acosh(x);
  }
};

struct Atanh {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::atanh(x);
  }
};

struct Erf {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::erf(x);
  }
};

struct Erfc {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::erfc(x);
  }
};

struct Atan2 {
  template <class T>
  ENGINE_FORMULA T operator()(T y, T x) const {
    return Math<T>::atan2(y, x);
  }
};

struct Pow {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    return Math<T>::pow(x, y);
  }
};

struct Xlogy {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    return x == 0 ? T{} : x * Math<T>::log(y);
  }
};

struct Xlog1py {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    return x == 0 ? T{} : x * Math<T>::log1p(y);
  }
};

}  // namespace engine::internal::scalar
