// The loops of transcendental functions, and of what is built on them.
#include "kernels/cpu/simd/fused/make_loop.h"
#include "kernels/cpu/simd/vector_math.h"
#include "kernels/scalar/formulas.h"

namespace engine::ENGINE_ISA {

std::span<const ElementOp> function_ops() {
  using namespace internal;
#define ENGINE_ROW(op, Formula, domain, cost, ...) \
  make_element_op<ByVector, scalar::Formula, Domain::domain, Cost::cost>(#op),
  static constexpr ElementOp kOps[] = {ENGINE_FUNCTION_OPS(ENGINE_ROW)};
#undef ENGINE_ROW
  return kOps;
}

}  // namespace engine::ENGINE_ISA
