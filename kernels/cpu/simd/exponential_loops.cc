// The loops of exponentials, logarithms, and the functions that are built on them.
#include "kernels/cpu/simd/make_loop.h"
#include "kernels/cpu/simd/vector_math.h"
#include "kernels/scalar/activations.h"
#include "kernels/scalar/arithmetic.h"
#include "kernels/scalar/gamma.h"
#include "kernels/scalar/transcendental.h"

namespace engine::ENGINE_ISA {

std::span<const ElementOp> exponential_ops() {
  using namespace internal::scalar;
  static constexpr ElementLoop kPowLoops[] = {make_loop<ByVector, Pow, float>(kScalarDivision),
                                              make_loop<ByVector, Pow, double>(kScalarDivision),
                                              make_loop<ByElement, IntegerPow, int32_t>(kScalarDivision),
                                              make_loop<ByElement, IntegerPow, int64_t>(kScalarDivision)};
  static constexpr ElementOp kOps[] = {
      {"Exp", kVectorLoops<Exp>},
      {"Expm1", kVectorLoops<Expm1>},
      {"Log", kVectorLoops<Log>},
      {"Log1p", kVectorLoops<Log1p>},
      {"Xlogy", kVectorLoops<Xlogy>},
      {"Xlog1py", kVectorLoops<Xlog1py>},
      {"Pow", kPowLoops},
      {"Erf", kVectorLoops<Erf>},
      {"Erfc", kVectorLoops<Erfc>},
      {"Sigmoid", kVectorLoops<Sigmoid>},
      {"Elu", kVectorLoops<Elu>},
      {"Selu", kVectorLoops<Selu>},
      {"Softplus", kVectorLoops<Softplus>},
      {"SoftplusGrad", kVectorLoops<SoftplusGrad>},
      {"Lgamma", kFloatLoops<Lgamma, kScalarFunction>},
      {"Digamma", kFloatLoops<Digamma, kScalarFunction>},
      {"Polygamma", kFloatLoops<Polygamma, kScalarFunction>},
  };
  return kOps;
}

}  // namespace engine::ENGINE_ISA
