// The 16-bit floats, and conversion between numbers by the rules of engine/core/convert.h. NVRTC can compile this.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cuda/kernels/geometry.h"

namespace engine::internal::gpu {

struct Half {
  uint16_t bits;
};
struct BrainFloat {
  uint16_t bits;
};

#ifdef __CUDACC_VER_MAJOR__
__device__ inline float widen(Half half) {
  float number;
  asm("cvt.f32.f16 %0, %1;" : "=f"(number) : "h"(half.bits));
  return number;
}
__device__ inline Half to_half(float number) {
  Half half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(number));
  return half;
}
#else
__device__ inline float widen(Half half) { return __builtin_bit_cast(_Float16, half); }
__device__ inline Half to_half(float number) { return __builtin_bit_cast(Half, static_cast<_Float16>(number)); }
#endif

__device__ inline float widen(BrainFloat upper) { return __uint_as_float(static_cast<uint32_t>(upper.bits) << 16); }
__device__ inline BrainFloat to_brain_float(float number) {
  const uint32_t bits = __float_as_uint(number);
  return {static_cast<uint16_t>(number != number ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}

template <class To, class From>
__device__ To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<From, Half> || std::is_same_v<From, BrainFloat>) {
    return gpu::convert<To>(widen(value));
  } else if constexpr (std::is_same_v<To, Half>) {
    return to_half(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, BrainFloat>) {
    return to_brain_float(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && !std::is_floating_point_v<To> && !std::is_same_v<To, bool>) {
    constexpr auto kHighest = static_cast<To>(~uint64_t{0} >> (64 - 8 * sizeof(To) + std::is_signed_v<To>));
    constexpr auto kLowest = static_cast<To>(~static_cast<uint64_t>(kHighest));
    if (value != value) return 0;
    if (value <= static_cast<From>(kLowest)) return kLowest;
    return value >= static_cast<From>(kHighest) ? kHighest : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

// Neighbouring elements that move in one instruction, or in two if they have 64 bits.
template <class T, int kCount = kAtOnce>
struct alignas(kCount * sizeof(T) < 16 ? kCount * sizeof(T) : 16) Pack {
  T items[kCount];

  __device__ T& operator[](int i) { return items[i]; }
  __device__ const T& operator[](int i) const { return items[i]; }
};

}  // namespace engine::internal::gpu
