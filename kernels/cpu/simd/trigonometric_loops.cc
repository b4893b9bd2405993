// The loops of trigonometric and hyperbolic functions.
#include "kernels/cpu/simd/make_loop.h"
#include "kernels/cpu/simd/vector_math.h"
#include "kernels/scalar/transcendental.h"

namespace engine::ENGINE_ISA {

std::span<const ElementOp> trigonometric_ops() {
  using namespace internal::scalar;
  static constexpr ElementOp kOps[] = {
      {"Sin", kVectorLoops<Sin>},     {"Cos", kVectorLoops<Cos>},     {"Tan", kVectorLoops<Tan>},
      {"Asin", kVectorLoops<Asin>},   {"Acos", kVectorLoops<Acos>},   {"Atan", kVectorLoops<Atan>},
      {"Atan2", kVectorLoops<Atan2>}, {"Sinh", kVectorLoops<Sinh>},   {"Cosh", kVectorLoops<Cosh>},
      {"Tanh", kVectorLoops<Tanh>},   {"Asinh", kVectorLoops<Asinh>}, {"Acosh", kVectorLoops<Acosh>},
      {"Atanh", kVectorLoops<Atanh>},
  };
  return kOps;
}

}  // namespace engine::ENGINE_ISA
