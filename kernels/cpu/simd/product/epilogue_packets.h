// The epilogue and the pooling of a FusedProduct, on sums that are in registers.
#pragma once

#include "kernels/cpu/simd/lanes.h"
#include "kernels/cpu/simd/product/epilogue.h"

namespace engine::ENGINE_ISA {

using Floats = Packet<float>;

// Row i of the sums is at `offset_of(i)` in the result and begins at `channel`. `last` are the lanes of its last
// packet. The formulas are those of kernels/scalar/activations.h.
template <int kRows, int kPackets, class OffsetOf>
[[gnu::always_inline]] inline void finish(const Epilogue& epilogue, Floats (&sums)[kRows][kPackets], Lanes<float> last,
                                          int64_t channel, const OffsetOf& offset_of) {
  const auto load = [&](const float* row, int j) __attribute__((always_inline)) {
    return j + 1 < kPackets ? load_packet(row + int64_t{j} * kLanes<float>)
                            : last.load(row + int64_t{j} * kLanes<float>);
  };
  const auto by_channel = [&](const float* operand, const auto& op) __attribute__((always_inline)) {
    if (operand == nullptr) return;
#pragma GCC unroll 8
    for (int j = 0; j < kPackets; ++j) {
      const Floats x = load(operand + channel, j);
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) sums[i][j] = op(sums[i][j], x);
    }
  };
  const auto by_element = [&](const float* operand, const auto& op) __attribute__((always_inline)) {
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 8
      for (int j = 0; j < kPackets; ++j) {
        sums[i][j] = op(sums[i][j], operand != nullptr ? load(operand + offset_of(i), j) : sums[i][j]);
      }
    }
  };
  const auto add = [](Floats sum, Floats x) { return sum + x; };
  const Floats zero = splat(0.0F), one = splat(1.0F), six = splat(6.0F);

  by_channel(epilogue.bias, add);
  by_channel(epilogue.scale, [](Floats sum, Floats x) { return sum * x; });
  by_channel(epilogue.shift, add);
  if (epilogue.addend != nullptr) by_element(epilogue.addend, add);
  using enum Epilogue::Activation;
  if (epilogue.features != nullptr) {
    // Nothing is at least a NaN.
    const Floats limit = epilogue.activation == relu6_grad ? six : splat(__builtin_nanf(""));
    by_element(epilogue.features, [&](Floats sum, Floats x) {
      return sum * (x >= limit ? zero : x > zero ? one : zero);
    });
  } else if (epilogue.activation != none) {
    by_element(nullptr, [&](Floats sum, Floats) { return sum <= zero ? zero : sum; });
    if (epilogue.activation == relu6) by_element(nullptr, [&](Floats sum, Floats) { return six < sum ? six : sum; });
  }
}

// The largest element of a window so far, and its place. A NaN beats every number, and of equals the first wins.
struct Argmax {
  [[gnu::always_inline]] void challenge(Floats x, float its_place) {
#ifdef EIGEN_VECTORIZE_AVX512
    const __mmask16 wins = _mm512_mask_cmp_ps_mask(_mm512_cmp_ps_mask(value, value, _CMP_ORD_Q), x, value, _CMP_NLE_UQ);
    place = _mm512_mask_mov_ps(place, wins, splat(its_place));
    value = _mm512_mask_mov_ps(value, wins, x);
#else
    const Floats wins = packets::pandnot(packets::pcmp_lt_or_nan(value, x), packets::pisnan(value));
    place = packets::pselect(wins, splat(its_place), place);
    value = packets::pselect(wins, x, value);
#endif
  }

  Floats value;
  Floats place = splat(0.0F);
};

}  // namespace engine::ENGINE_ISA
