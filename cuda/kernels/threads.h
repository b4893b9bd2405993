// Finding a thread's share of the work, and combining what several threads found. NVRTC can compile this.
#pragma once

#include "cuda/kernels/geometry.h"

// For loops whose unrolling would cost registers, and so threads, without saving any waiting.
#ifdef __CUDACC_VER_MAJOR__
#define ENGINE_KEEP_ROLLED _Pragma("unroll 1")
#else
#define ENGINE_KEEP_ROLLED
#endif

// Parameters stay in constant memory, even when their address is taken.
#define ENGINE_KERNEL(name, Parameters) \
  __global__ void __launch_bounds__(kMostThreads) name(const __grid_constant__ Parameters p)

namespace engine::internal::gpu {

template <class T>
__device__ T least(T a, T b) {
  return b < a ? b : a;
}
template <class T>
__device__ T greatest(T a, T b) {
  return a < b ? b : a;
}

// `number` must not be negative.
__device__ inline int64_t operator/(int64_t number, const Divisor& by) {
  return static_cast<int64_t>((__umul64hi(number, by.multiplier) + number) >> by.shift);
}
__device__ inline int64_t operator%(int64_t number, const Divisor& by) { return number - number / by * by.value; }

__device__ inline int operator/(int number, const ShortDivisor& by) {
  return static_cast<int>((__umulhi(number, by.multiplier) + number) >> by.shift);
}

// Takes the last digit off a number of mixed radix.
template <class Integer, class Radix>
__device__ Integer take_digit(Integer& number, const Radix& radix) {
  static_assert(sizeof(number) == sizeof(radix.value));
  const Integer whole = number;
  number = whole / radix;
  return whole - number * radix.value;
}

__device__ inline int64_t broadcast_source(int64_t index, const BroadcastTerm* terms, int count) {
  int64_t source = 0;
  for (int i = 0; i < count; ++i) source += index / terms[i].below % terms[i].count * terms[i].stride;
  return source;
}

__device__ inline int64_t grid_threads() { return static_cast<int64_t>(gridDim.x) * blockDim.x; }
__device__ inline int64_t grid_thread() { return static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x; }

// Neighbouring threads get neighbouring indices, and a grid of any size covers them all.
template <class Work>
__device__ void for_each_index(int64_t count, const Work& work) {
  ENGINE_KEEP_ROLLED
  for (int64_t index = grid_thread(); index < count; index += grid_threads()) work(index);
}

inline constexpr unsigned kWholeWarp = 0xffffffff;

template <class T>
__device__ T exchange(T value, int lane_mask) {
  return __shfl_xor_sync(kWholeWarp, value, lane_mask);
}

// The threads of a block form teams of `span` neighbours, and those of a team that are a multiple of `step` apart
// combine their values. Each gets the result, and the order is fixed. Every thread of the block must call it.
template <class T, class Combine>
__device__ T combine_across(T value, int step, int span, const Combine& combine) {
  for (int mask = step; mask < least(span, kWarp); mask *= 2) value = combine(value, exchange(value, mask));
  if (span <= kWarp) return value;
  __shared__ T of_warps[kMostThreads];
  __syncthreads();
  of_warps[threadIdx.x] = value;
  __syncthreads();
  const int first = (threadIdx.x & -span) + threadIdx.x % kWarp;
  value = of_warps[first];
  ENGINE_KEEP_ROLLED
  for (int offset = kWarp; offset < span; offset += kWarp) value = combine(value, of_warps[first + offset]);
  return value;
}

}  // namespace engine::internal::gpu
