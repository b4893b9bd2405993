// The loops of arithmetic, and of the activations that need no more.
#include "kernels/cpu/simd/make_loop.h"
#include "kernels/scalar/activations.h"
#include "kernels/scalar/arithmetic.h"

namespace engine::ENGINE_ISA {

std::span<const ElementOp> arithmetic_ops() {
  using namespace internal::scalar;
  static constexpr ElementOp kOps[] = {
      {"AddV2", kSignlessLoops<Add>},
      {"Sub", kSignlessLoops<Sub>},
      {"Mul", kSignlessLoops<Mul>},
      {"Square", kSignlessLoops<Square>},
      {"SquaredDifference", kSignedLoops<SquaredDifference>},
      {"Maximum", kNumberLoops<Maximum>},
      {"Minimum", kNumberLoops<Minimum>},
      {"Neg", kSignedLoops<Neg>},
      {"Abs", kSignedLoops<Abs>},
      {"Sign", kSignedLoops<Sign>},
      {"Floor", kFloatLoops<Floor>},
      {"Ceil", kFloatLoops<Ceil>},
      {"Rint", kFloatLoops<Round>},
      {"Reciprocal", kFloatLoops<Reciprocal>},
      {"ReciprocalGrad", kFloatLoops<ReciprocalGrad>},
      {"Sqrt", kFloatLoops<Sqrt>},
      {"SqrtGrad", kFloatLoops<SqrtGrad>},
      {"Rsqrt", kFloatLoops<Rsqrt>},
      {"RsqrtGrad", kFloatLoops<RsqrtGrad>},
      {"MulNoNan", kFloatLoops<MulNoNan>},
      {"DivNoNan", kFloatLoops<DivNoNan>},
      {"Xdivy", kFloatLoops<Xdivy>},
      {"RealDiv", kNumberLoops<Div>},
      {"TruncateDiv", kNumberLoops<TruncateDiv, kScalarDivision>},
      {"TruncateMod", kNumberLoops<TruncateMod, kScalarDivision>},
      {"FloorDiv", kNumberLoops<FloorDiv, kScalarDivision>},
      {"FloorMod", kNumberLoops<FloorMod, kScalarDivision>},
      {"SigmoidGrad", kFloatLoops<SigmoidGrad>},
      {"TanhGrad", kFloatLoops<TanhGrad>},
      {"Relu", kNumberLoops<Relu>},
      {"ReluGrad", kNumberLoops<ReluGrad>},
      {"Relu6", kNumberLoops<Relu6>},
      {"Relu6Grad", kNumberLoops<Relu6Grad>},
      {"LeakyRelu", kFloatLoops<LeakyRelu>, "alpha"},
      {"LeakyReluGrad", kFloatLoops<LeakyReluGrad>, "alpha"},
      {"EluGrad", kFloatLoops<EluGrad>},
      {"SeluGrad", kFloatLoops<SeluGrad>},
      {"Softsign", kFloatLoops<Softsign>},
      {"SoftsignGrad", kFloatLoops<SoftsignGrad>},
  };
  return kOps;
}

}  // namespace engine::ENGINE_ISA
