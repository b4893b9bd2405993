// The loops of arithmetic, comparisons and logic.
#include "kernels/cpu/simd/fused/make_loop.h"
#include "kernels/scalar/activations.h"
#include "kernels/scalar/arithmetic.h"

namespace engine::ENGINE_ISA {

std::span<const ElementOp> arithmetic_ops() {
  using namespace internal;
#define ENGINE_ROW(op, Formula, domain, cost, ...) \
  make_element_op<ByElement, scalar::Formula, Domain::domain, Cost::cost>(#op),
  static constexpr ElementOp kOps[] = {ENGINE_ARITHMETIC_OPS(ENGINE_ROW)};
#undef ENGINE_ROW
  return kOps;
}

}  // namespace engine::ENGINE_ISA
