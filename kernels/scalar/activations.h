// The formulas of activation functions and their gradients. Those that use Math take SIMD vectors too.
#pragma once

#include "kernels/scalar/functions.h"

namespace engine::internal::scalar {

struct Sigmoid {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return Math<T>::sigmoid(x);
  }
};

struct SigmoidGrad {
  template <class T>
  ENGINE_FORMULA T operator()(T y, T dy) const {
    return dy * y * (1 - y);
  }
};

struct TanhGrad {
  template <class T>
  ENGINE_FORMULA T operator()(T y, T dy) const {
    return dy * (1 - y * y);
  }
};

// NaN stays NaN.
struct Relu {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return x <= 0 ? T{} : x;
  }
};

// A product, as in TensorFlow, so that a gradient that is not finite is never hidden.
struct ReluGrad {
  template <class T>
  ENGINE_FORMULA T operator()(T dy, T x) const {
    return dy * (x > 0 ? T{} + 1 : T{});
  }
};

struct Relu6 {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return x > 6 ? T{} + 6 : Relu()(x);
  }
};

struct Relu6Grad {
  template <class T>
  ENGINE_FORMULA T operator()(T dy, T x) const {
    return dy * ((x > 0) & (x < 6) ? T{} + 1 : T{});
  }
};

struct LeakyRelu {
  static constexpr const char* kAttribute = "alpha";
  template <class T>
  ENGINE_FORMULA T operator()(T x, T alpha) const {
    return x > 0 ? x : x * alpha;
  }
};

struct LeakyReluGrad {
  static constexpr const char* kAttribute = "alpha";
  template <class T>
  ENGINE_FORMULA T operator()(T dy, T x, T alpha) const {
    return x > 0 ? dy : dy * alpha;
  }
};

struct Elu {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return x < 0 ? Math<T>::expm1(x) : x;
  }
};

struct EluGrad {
  template <class T>
  ENGINE_FORMULA T operator()(T dy, T y) const {
    return y < 0 ? dy * (y + 1) : dy;
  }
};

inline constexpr double kSeluScale = 1.0507009873554804934, kSeluScaledAlpha = 1.7580993408473768599;

struct Selu {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return x < 0 ? Math<T>::constant(kSeluScaledAlpha) * Math<T>::expm1(x) : Math<T>::constant(kSeluScale) * x;
  }
};

struct SeluGrad {
  template <class T>
  ENGINE_FORMULA T operator()(T dy, T y) const {
    return dy * (y < 0 ? y + T(kSeluScaledAlpha) : T(kSeluScale));
  }
};

struct Softplus {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return (x > 0 ? x : T{}) + Math<T>::log1p(Math<T>::exp(-Math<T>::abs(x)));
  }
};

struct SoftplusGrad {
  template <class T>
  ENGINE_FORMULA T operator()(T dy, T x) const {
    return dy / (1 + Math<T>::exp(-x));
  }
};

struct Softsign {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    return x / (1 + Math<T>::abs(x));
  }
};

struct SoftsignGrad {
  template <class T>
  ENGINE_FORMULA T operator()(T dy, T x) const {
    const T divisor = 1 + Math<T>::abs(x);
    return dy / (divisor * divisor);
  }
};

}  // namespace engine::internal::scalar
