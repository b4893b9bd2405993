// The loops of Cast, for every pair of types.
#include "engine/core/convert.h"
#include "kernels/cpu/simd/fused/make_loop.h"

namespace engine::ENGINE_ISA {
namespace {

template <class To>
struct ConvertTo {
  template <class From>
  Stored<To> operator()(From x) const {
    return internal::convert<To>(x);
  }
};

// Rare pairs share the conversion of Tensor::cast, to save compile time.
template <class From, class To>
void convert_slowly(const void* const* inputs, unsigned repeated, void* output, int64_t count) {
  internal::convert_elements(dtype_of<From>, inputs[0], dtype_of<To>, output, repeated ? 1 : count);
  if (repeated) std::fill_n(static_cast<To*>(output) + 1, count - 1, *static_cast<To*>(output));
}

template <class T>
concept Common =
    std::floating_point<T> || std::same_as<T, int32_t> || std::same_as<T, int64_t> || std::same_as<Stored<T>, uint8_t>;

template <class From, class To>
constexpr ElementLoop cast_loop() {
  if constexpr (Common<From> && Common<To>) {
    return {&Loop<ByElement, ConvertTo<To>, Stored<To>, Stored<From>>::run, dtype_of<From>, dtype_of<To>, 0.3f};
  } else {
    return {&convert_slowly<From, To>, dtype_of<From>, dtype_of<To>, 2.0f};
  }
}

template <class... Ts>
constexpr auto every_cast_loop() {
  std::array<ElementLoop, sizeof...(Ts) * sizeof...(Ts)> loops{};
  size_t count = 0;
  const auto add_from = [&]<class From>(From) { ((loops[count++] = cast_loop<From, Ts>()), ...); };
  (add_from(Ts{}), ...);
  return loops;
}

}  // namespace

std::span<const ElementOp> cast_ops() {
  static constexpr auto kCastLoops = every_cast_loop<float, double, int32_t, int64_t, bool, uint8_t, Float16, BFloat16,
                                                     int8_t, int16_t, uint16_t, uint32_t, uint64_t>();
  static constexpr ElementOp kOps[] = {{"Cast", kCastLoops}};
  return kOps;
}

}  // namespace engine::ENGINE_ISA
