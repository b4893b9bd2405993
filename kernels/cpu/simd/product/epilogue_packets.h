// The epilogue and the pooling of a FusedProduct, on sums that are in registers.
#pragma once

#include "kernels/cpu/simd/lanes.h"
#include "kernels/cpu/simd/product/epilogue.h"
#include "kernels/scalar/activations.h"
#include "kernels/scalar/arithmetic.h"

namespace engine::ENGINE_ISA {

using Floats = Packet<float>;

// Row i of the sums is at `offset_of(i)` in the result and begins at `channel`. `last` are the lanes of its last
// packet.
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

  namespace scalar = internal::scalar;
  by_channel(epilogue.bias, scalar::Add());
  by_channel(epilogue.scale, scalar::Mul());
  by_channel(epilogue.shift, scalar::Add());
  if (epilogue.addend != nullptr) by_element(epilogue.addend, scalar::Add());
  using enum Epilogue::Activation;
  if (epilogue.activation == relu) by_element(nullptr, [](Floats sum, Floats) { return scalar::Relu()(sum); });
  if (epilogue.activation == relu6) by_element(nullptr, [](Floats sum, Floats) { return scalar::Relu6()(sum); });
  if (epilogue.activation == relu_grad) by_element(epilogue.features, scalar::ReluGrad());
  if (epilogue.activation == relu6_grad) by_element(epilogue.features, scalar::Relu6Grad());
}

// The largest element of a window so far, and its place. A NaN beats every number, and of equals the first wins.
struct Argmax {
  [[gnu::always_inline]] void challenge(Floats x, float its_place) {
    const auto wins = ~(x <= value) & (value == value);
    place = wins ? splat(its_place) : place;
    value = wins ? x : value;
  }

  Floats value;
  Floats place = splat(0.0F);
};

}  // namespace engine::ENGINE_ISA
