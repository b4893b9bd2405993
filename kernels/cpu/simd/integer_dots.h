// The instructions for quantized products, which neither Eigen nor the compiler's operators reach.
#pragma once

#include <cstdint>

#include "kernels/cpu/simd/packet.h"

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
#endif

#if defined(__AVX512BW__)
#define ENGINE_X86(name) _mm512_##name
#elif defined(__AVX2__)
#define ENGINE_X86(name) _mm256_##name
#elif defined(__SSE2__)
#define ENGINE_X86(name) _mm_##name
#endif

namespace engine::ENGINE_ISA {

// A lane of Ints holds one number or a quad of bytes, and a lane of Words one number or a pair of bytes.
using Ints = Packet<int32_t>;
using Words = Packet<int16_t>;

// Whether byte_pair_dots and load_halves are one instruction each.
#if defined(__AVX2__) && defined(__F16C__)
inline constexpr bool kHasByteDots = true, kHasHalves = true;
#else
inline constexpr bool kHasByteDots = false, kHasHalves = false;
#endif

template <class To, class From>
[[gnu::always_inline]] inline To reinterpret(From packet) {
  return __builtin_bit_cast(To, packet);
}

// The first and the second byte of each pair, as signed numbers.
[[gnu::always_inline]] inline Words even_bytes(Ints bytes) {
  return reinterpret<Words>(reinterpret<Packet<uint16_t>>(bytes) << 8) >> 8;
}
[[gnu::always_inline]] inline Words odd_bytes(Ints bytes) { return reinterpret<Words>(bytes) >> 8; }

// The dot product of each pair of unsigned bytes with a pair of signed ones. x86 saturates a sum that 16 bits do not
// hold, so the caller must rule that out.
[[gnu::always_inline]] inline Words byte_pair_dots(Ints unsigned_bytes, Ints signed_bytes) {
#ifdef __AVX2__
  using Raw = Packet<long long>;
  return reinterpret<Words>(
      ENGINE_X86(maddubs_epi16)(reinterpret<Raw>(unsigned_bytes), reinterpret<Raw>(signed_bytes)));
#else
  return (reinterpret<Words>(unsigned_bytes) & 255) * even_bytes(signed_bytes) +
         reinterpret<Words>(reinterpret<Packet<uint16_t>>(unsigned_bytes) >> 8) * odd_bytes(signed_bytes);
#endif
}

// The dot product of each pair of words.
[[gnu::always_inline]] inline Ints word_pair_dots(Words a, Words b) {
#ifdef ENGINE_X86
  using Raw = Packet<long long>;
  return reinterpret<Ints>(ENGINE_X86(madd_epi16)(reinterpret<Raw>(a), reinterpret<Raw>(b)));
#else
  const auto low = [](Words words) { return reinterpret<Ints>(reinterpret<Packet<uint32_t>>(words) << 16) >> 16; };
  return low(a) * low(b) + (reinterpret<Ints>(a) >> 16) * (reinterpret<Ints>(b) >> 16);
#endif
}

[[gnu::always_inline]] inline Ints word_pair_sums(Words words) { return word_pair_dots(words, Words{} + 1); }

// Whether this processor has add_quad_dots. VNNI belongs to no level of x86-64, so it is chosen at run time.
inline bool has_quad_dots() {
#if defined(__AVX512BW__)
  return __builtin_cpu_supports("avx512vnni");
#elif defined(__AVX2__)
  return __builtin_cpu_supports("avxvnni");
#else
  return false;
#endif
}

// Adds the dot product of each quad of unsigned bytes with a quad of signed ones, which never saturates. The intrinsic
// would need a target attribute on every function that it is inlined into.
[[gnu::always_inline]] inline Ints add_quad_dots(Ints sums, [[maybe_unused]] Ints unsigned_bytes,
                                                 [[maybe_unused]] Ints signed_bytes) {
#if defined(__AVX512BW__)
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
#elif defined(__AVX2__)
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(unsigned_bytes), "x"(signed_bytes));
#endif
  return sums;
}

// float16 numbers as floats, where kHasHalves.
[[gnu::always_inline]] inline Packet<float> load_halves([[maybe_unused]] const void* from) {
#if defined(__AVX2__) && defined(__F16C__)
  return ENGINE_X86(cvtph_ps)(load_packet<long long, kPacketBytes / 2>(static_cast<const long long*>(from)));
#else
  return Packet<float>{};
#endif
}

// Keeps the compiler from regrouping a chain of sums into a tree, whose branches would not fit the registers.
template <class P>
[[gnu::always_inline]] inline P in_order(P packet) {
#ifdef __AVX2__
  asm("" : "+v"(packet));
#endif
  return packet;
}

}  // namespace engine::ENGINE_ISA

#undef ENGINE_X86
