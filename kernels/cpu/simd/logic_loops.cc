// The loops of comparisons, selection, logic and bits.
#include "kernels/cpu/simd/make_loop.h"
#include "kernels/scalar/logic.h"

namespace engine::ENGINE_ISA {
namespace {

template <class T, class As = Stored<T>>
constexpr ElementLoop kSelectLoop = {&Loop<ByElement, internal::scalar::Select, As, uint8_t, As, As>::run, dtype_of<T>,
                                     dtype_of<T>, kCheap / 1000.0f};

constexpr ElementLoop kSelectLoops[] = {
    kSelectLoop<float>, kSelectLoop<double>, kSelectLoop<int32_t>, kSelectLoop<int64_t>, kSelectLoop<uint64_t, int64_t>,
    kSelectLoop<bool>};

template <class Formula>
constexpr auto& kBitLoops = kLoops<Formula, kCheap, int32_t, int64_t, uint64_t>;

// How far a number can be shifted depends on its width, so these cannot be widened.
template <class Formula>
constexpr auto& kShiftLoops =
    kLoops<Formula, kCheap, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>;

}  // namespace

std::span<const ElementOp> logic_ops() {
  using namespace internal::scalar;
  static constexpr ElementOp kOps[] = {
      {"Equal", kSignlessLoops<Equal>},
      {"NotEqual", kSignlessLoops<NotEqual>},
      {"Less", kNumberLoops<Less>},
      {"LessEqual", kNumberLoops<LessEqual>},
      {"IsNan", kFloatLoops<IsNan>},
      {"IsInf", kFloatLoops<IsInf>},
      {"IsFinite", kFloatLoops<IsFinite>},
      {"SelectV2", kSelectLoops},
      {"LogicalAnd", kLoops<And, kCheap, bool>},
      {"LogicalOr", kLoops<Or, kCheap, bool>},
      {"LogicalNot", kLoops<Not, kCheap, bool>},
      {"BitwiseAnd", kBitLoops<And>},
      {"BitwiseOr", kBitLoops<Or>},
      {"BitwiseXor", kBitLoops<Xor>},
      {"Invert", kBitLoops<Invert>},
      {"LeftShift", kShiftLoops<LeftShift>},
      {"RightShift", kShiftLoops<RightShift>},
  };
  return kOps;
}

}  // namespace engine::ENGINE_ISA
