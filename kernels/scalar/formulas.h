// Every formula that element_ops.h names. NVRTC can compile this.
#pragma once

#include "kernels/scalar/activations.h"
#include "kernels/scalar/arithmetic.h"
#include "kernels/scalar/gamma.h"
#include "kernels/scalar/logic.h"
#include "kernels/scalar/transcendental.h"

namespace engine::internal::scalar {

struct AnyPow : IntegerPow {
  template <class T>
  ENGINE_FORMULA T operator()(T x, T y) const {
    if constexpr (std::is_integral_v<T>) {
      return IntegerPow()(x, y);
    } else {
      return Pow()(x, y);
    }
  }
};

}  // namespace engine::internal::scalar
