// What CUDA C++ gives device code, for the host compiler. It includes nothing, since generated kernels get only this.
#pragma once

#define __global__
#define __device__
#define __host__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static  // Blocks run one at a time.
// The C++ library writes __attribute__((__noinline__)), where nothing is as good.
#define __noinline__

#define EMULATOR_VECTORS(name, T)                    \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; }; \
  struct alignas(16) name##4 { T x, y, z, w; };
EMULATOR_VECTORS(float, float)
EMULATOR_VECTORS(double, double)
EMULATOR_VECTORS(int, int)
EMULATOR_VECTORS(uint, unsigned)

struct dim3 {
  constexpr dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1) : x(width), y(height), z(depth) {}
  unsigned x, y, z;
};

namespace emulator {

using Word = unsigned long long;

// Of the thread that is running.
struct Registers {
  dim3 thread_index, block_index, block_size, grid_size;
  int lane;
  void (*wait_for_block)();
  // Waits for the warp, and gives the 32 values that its lanes brought. `present` gets the lanes that have not exited.
  const Word* (*exchange)(unsigned mask, Word value, unsigned* present);
};

// Each generated kernel is a library, with its own.
inline const Registers* registers;

struct Kernel {
  void (*run)(void (*function)(), const void* parameters, const Registers* current);
  void (*function)();
  decltype(sizeof(0)) parameter_bytes;
};

template <class Parameters>
Kernel describe(void (*function)(Parameters)) {
  const auto run = [](void (*erased)(), const void* parameters, const Registers* current) {
    registers = current;
    reinterpret_cast<void (*)(Parameters)>(erased)(*static_cast<const Parameters*>(parameters));
  };
  return {run, reinterpret_cast<void (*)()>(function), sizeof(Parameters)};
}

template <class To, class From>
To bits_as(From value) {
  static_assert(sizeof(To) == sizeof(From));
  return __builtin_bit_cast(To, value);
}

// CUDA shuffles only numbers, and promotes the narrow ones.
template <class T>
auto shuffle(unsigned mask, T narrow, int source, int width) -> decltype(+narrow) {
  auto value = +narrow;
  Word word = 0;
  unsigned present = 0;
  __builtin_memcpy(&word, &value, sizeof(value));
  const Word* all = registers->exchange(mask, word, &present);
  const bool in_section = source >= 0 && source / width == registers->lane / width;
  if (in_section) __builtin_memcpy(&value, &all[source], sizeof(value));
  return value;
}

template <class T, class... Ts>
constexpr bool kIsOneOf = (__is_same(T, Ts) || ...);
template <class T>
concept AtomicInteger = kIsOneOf<T, int, unsigned, Word>;
template <class T>
struct Same {
  using Type = T;
};

template <class T>
T replace(T* address, T value) {
  const T old = *address;
  *address = value;
  return old;
}

}  // namespace emulator

#define threadIdx (emulator::registers->thread_index)
#define blockIdx (emulator::registers->block_index)
#define blockDim (emulator::registers->block_size)
#define gridDim (emulator::registers->grid_size)
constexpr int warpSize = 32;

inline void __syncthreads() { emulator::registers->wait_for_block(); }
inline void __syncwarp(unsigned mask = ~0U) { emulator::shuffle(mask, 0, 0, warpSize); }
inline void __threadfence() {}

template <class T>
auto __shfl_sync(unsigned mask, T value, int lane, int width = warpSize) {
  return emulator::shuffle(mask, value, emulator::registers->lane / width * width + (lane & (width - 1)), width);
}
template <class T>
auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  return emulator::shuffle(mask, value, emulator::registers->lane - static_cast<int>(delta), width);
}
template <class T>
auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  return emulator::shuffle(mask, value, emulator::registers->lane + static_cast<int>(delta), width);
}
template <class T>
auto __shfl_xor_sync(unsigned mask, T value, int flipped, int width = warpSize) {
  return emulator::shuffle(mask, value, emulator::registers->lane ^ flipped, width);
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
  unsigned present = 0, votes = 0;
  const emulator::Word* all = emulator::registers->exchange(mask, vote != 0, &present);
  for (int lane = 0; lane < warpSize; ++lane) votes |= static_cast<unsigned>(all[lane] != 0) << lane;
  return votes & present;
}

// One thread runs at a time, so these need no lock. They take the types that CUDA's take.
template <class T>
  requires emulator::AtomicInteger<T> || emulator::kIsOneOf<T, float, double>
T atomicAdd(T* address, typename emulator::Same<T>::Type value) {
  return emulator::replace<T>(address, *address + value);
}
template <class T>
  requires emulator::AtomicInteger<T> || emulator::kIsOneOf<T, long long>
T atomicMin(T* address, typename emulator::Same<T>::Type value) {
  return emulator::replace<T>(address, value < *address ? value : *address);
}
template <class T>
  requires emulator::AtomicInteger<T> || emulator::kIsOneOf<T, long long>
T atomicMax(T* address, typename emulator::Same<T>::Type value) {
  return emulator::replace<T>(address, value > *address ? value : *address);
}
template <class T>
  requires emulator::AtomicInteger<T> || emulator::kIsOneOf<T, float>
T atomicExch(T* address, typename emulator::Same<T>::Type value) {
  return emulator::replace<T>(address, value);
}
template <emulator::AtomicInteger T>
T atomicCAS(T* address, typename emulator::Same<T>::Type expected, typename emulator::Same<T>::Type value) {
  return emulator::replace<T>(address, *address == expected ? value : *address);
}

template <class T>
T __ldg(const T* address) {
  return *address;
}
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __clz(int bits) { return bits == 0 ? 32 : __builtin_clz(bits); }
inline unsigned __umulhi(unsigned a, unsigned b) { return emulator::Word{a} * b >> 32; }
inline emulator::Word __umul64hi(emulator::Word a, emulator::Word b) { return static_cast<__uint128_t>(a) * b >> 64; }
inline unsigned __float_as_uint(float value) { return emulator::bits_as<unsigned>(value); }
inline int __float_as_int(float value) { return emulator::bits_as<int>(value); }
inline float __uint_as_float(unsigned bits) { return emulator::bits_as<float>(bits); }
inline float __int_as_float(int bits) { return emulator::bits_as<float>(bits); }
inline long long __double_as_longlong(double value) { return emulator::bits_as<long long>(value); }
inline double __longlong_as_double(long long bits) { return emulator::bits_as<double>(bits); }

// NVRTC declares these without a header.
#ifdef __CUDACC_RTC__
using size_t = decltype(sizeof(0));
inline void* memcpy(void* to, const void* from, size_t bytes) { return __builtin_memcpy(to, from, bytes); }

#define EMULATOR_UNARY(name)       \
  extern "C" double name(double);  \
  extern "C" float name##f(float); \
  inline float name(float x) { return __builtin_##name##f(x); }
#define EMULATOR_BINARY(name)             \
  extern "C" double name(double, double); \
  extern "C" float name##f(float, float); \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); }
#define EMULATOR_TEST(name)                                 \
  inline bool name(float x) { return __builtin_##name(x); } \
  inline bool name(double x) { return __builtin_##name(x); }
// clang-format off
EMULATOR_UNARY(acos) EMULATOR_UNARY(acosh) EMULATOR_UNARY(asin) EMULATOR_UNARY(asinh) EMULATOR_UNARY(atan)
EMULATOR_UNARY(atanh) EMULATOR_UNARY(ceil) EMULATOR_UNARY(cos) EMULATOR_UNARY(cosh) EMULATOR_UNARY(erf)
EMULATOR_UNARY(erfc) EMULATOR_UNARY(exp) EMULATOR_UNARY(expm1) EMULATOR_UNARY(fabs) EMULATOR_UNARY(floor)
EMULATOR_UNARY(lgamma) EMULATOR_UNARY(log) EMULATOR_UNARY(log1p) EMULATOR_UNARY(nearbyint) EMULATOR_UNARY(rint)
EMULATOR_UNARY(round) EMULATOR_UNARY(sin) EMULATOR_UNARY(sinh) EMULATOR_UNARY(sqrt) EMULATOR_UNARY(tan)
EMULATOR_UNARY(tanh) EMULATOR_UNARY(tgamma) EMULATOR_UNARY(trunc)
EMULATOR_BINARY(atan2) EMULATOR_BINARY(copysign) EMULATOR_BINARY(fmax) EMULATOR_BINARY(fmin) EMULATOR_BINARY(fmod)
EMULATOR_BINARY(nextafter) EMULATOR_BINARY(pow)
EMULATOR_TEST(isfinite) EMULATOR_TEST(isinf) EMULATOR_TEST(isnan) EMULATOR_TEST(signbit)
// clang-format on
#endif
