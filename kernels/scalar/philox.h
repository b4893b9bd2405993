// The Philox 4x32-10 generator (Salmon et al., 2011), and TensorFlow's ways of turning its bits into numbers.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "engine/dtype.h"
#include "kernels/scalar/functions.h"

namespace engine::internal {

struct PhiloxBlock {
  uint32_t words[4];
};

// Turns the halves of a counter into those of its block. `Half` is uint64_t or a vector of them, and `multiply` gives
// the full product of the low 32 bits of one and a factor. Until the end, the upper bits of a, b, c and d mean nothing.
template <class Half, class Multiply>
ENGINE_FORMULA void philox(Half& low, Half& high, uint64_t key, const Multiply& multiply) {
  Half a = low, b = low >> 32, c = high, d = high >> 32;
#ifndef __CUDACC__
#pragma GCC unroll 10
#endif
  for (uint64_t round = 0; round < 10; ++round) {
    const Half first = multiply(a, 0xD2511F53);
    const Half second = multiply(c, 0xCD9E8D57);
    a = (second >> 32) ^ b ^ (key + round * 0x9E3779B9);
    b = second;
    c = (first >> 32) ^ d ^ ((key >> 32) + round * 0xBB67AE85);
    d = first;
  }
  low = (a & UINT32_MAX) | b << 32;
  high = (c & UINT32_MAX) | d << 32;
}

ENGINE_FORMULA constexpr uint64_t join_words(uint32_t low, uint32_t high) { return uint64_t{high} << 32 | low; }

// A place in a stream of blocks. Any block can be reached at once, so threads need not share anything.
struct PhiloxStream {
  uint64_t key = 0;
  uint64_t low = 0;  // The two halves of the counter.
  uint64_t high = 0;

  ENGINE_FORMULA PhiloxStream skipped(uint64_t blocks) const {
    return {key, low + blocks, high + (low + blocks < low ? 1 : 0)};
  }
  ENGINE_FORMULA PhiloxBlock block() const {
    uint64_t halves[] = {low, high};
    philox(halves[0], halves[1], key, [](uint64_t half, uint32_t factor) { return (half & UINT32_MAX) * factor; });
    const auto word = [&](int i) { return static_cast<uint32_t>(halves[i / 2] >> i % 2 * 32); };
    return {{word(0), word(1), word(2), word(3)}};
  }
};

// The stream of a stateless op. The seeds are scrambled first, since callers choose ones that are close together.
ENGINE_FORMULA PhiloxStream stream_of_seeds(uint64_t first, uint64_t second) {
  const PhiloxBlock mixed = PhiloxStream{join_words(0x3ec8f720, 0x02461e29), first, second}.block();
  return {join_words(mixed.words[0], mixed.words[1]), 0, join_words(mixed.words[2], mixed.words[3])};
}

// The words of a stream, one after another.
class PhiloxWords {
 public:
  ENGINE_FORMULA explicit PhiloxWords(const PhiloxStream& start, uint64_t skipped_words = 0)
      : stream_(start.skipped(skipped_words / 4)), block_(stream_.block()), used_(skipped_words % 4) {}

  ENGINE_FORMULA uint32_t next() {
    if (used_ == 4) *this = PhiloxWords(stream_, 4);
    return block_.words[used_++];
  }

 private:
  PhiloxStream stream_;
  PhiloxBlock block_;
  uint64_t used_;
};

// How many words one number of type T is made from.
template <class T>
inline constexpr int kWordsPerNumber = sizeof(T) == 8 ? 2 : 1;

// A block makes one group of numbers.
template <class T>
inline constexpr int kGroupSize = 4 / kWordsPerNumber<T>;

// TensorFlow sets this many blocks aside for each number, whether or not it needs them.
inline constexpr uint64_t kBlocksPerNumber = 256;

// Uniform in [0, 1), in the steps that the 16-bit float T has from 1 to 2.
template <class T>
ENGINE_FORMULA float coarse_uniform(uint32_t word) {
  constexpr uint32_t kSteps = std::same_as<T, Float16> ? 1024 : 128;
  return static_cast<float>(word % kSteps) / kSteps;
}

// Uniform in [0, 1): the random bits are the mantissa of a number in [1, 2).
template <class T>
ENGINE_FORMULA T unit_uniform(const uint32_t* words) {
  if constexpr (std::same_as<T, double>) {
    return __builtin_bit_cast(double, join_words(words[1], 0x3ff00000 | (words[0] & 0xfffff))) - 1;
  } else if constexpr (std::same_as<T, float>) {
    return __builtin_bit_cast(float, 0x3f800000 | (words[0] & 0x7fffff)) - 1;
  } else {
    return T(coarse_uniform<T>(words[0]));
  }
}

// Two independent standard normal numbers, by the Box-Muller transform.
template <class T>
ENGINE_FORMULA void normal_pair(const uint32_t* words, T* pair) {
  const T radius = std::sqrt(-2 * std::log(std::fmax(unit_uniform<T>(words), static_cast<T>(1e-7))));
  const auto angle = static_cast<T>(2 * std::numbers::pi * unit_uniform<T>(words + kWordsPerNumber<T>));
  pair[0] = radius * std::sin(angle);
  pair[1] = radius * std::cos(angle);
}

// Rejection takes a varying number of words, so each group has a stretch of the stream to itself.
template <class T>
inline constexpr uint64_t kTruncatedGroupBlocks = kGroupSize<T> * kBlocksPerNumber / 4;

// One group of normal numbers that are less than 2 from their mean.
template <class T>
ENGINE_FORMULA void truncated_normal_group(const PhiloxStream& stream, uint64_t group, T* numbers) {
  PhiloxWords words(stream.skipped(group * kTruncatedGroupBlocks<T>));
  for (int next = 0; next < kGroupSize<T>;) {
    uint32_t bits[2 * kWordsPerNumber<T>];
    for (uint32_t& word : bits) word = words.next();
    T pair[2];
    normal_pair(bits, pair);
    for (const T number : pair) {
      if (next < kGroupSize<T> && std::fabs(number) < 2) numbers[next++] = number;
    }
  }
}

}  // namespace engine::internal
