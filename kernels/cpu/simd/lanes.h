// Eigen's packets, with loads and stores that stop at the end of a row.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <concepts>
#include <cstdint>
#include <type_traits>

namespace engine::ENGINE_ISA {

namespace packets = Eigen::internal;

// The widest vector of `T`. Integers go one at a time: the same functions accept scalars.
template <class T>
struct PacketOf {
  using Type = T;
};
template <std::floating_point T>
struct PacketOf<T> {
  using Type = typename packets::packet_traits<T>::type;
};
template <class T>
using Packet = typename PacketOf<T>::Type;

template <class T>
inline constexpr int kLanes = sizeof(Packet<T>) / sizeof(T);

template <class T>
Packet<T> splat(T value) {
  return packets::pset1<Packet<T>>(value);
}

template <class T>
Packet<T> load_packet(const T* from) {
  return packets::ploadu<Packet<T>>(from);
}

// The first lanes of a packet: all of them, unless fewer elements remain. The others load as zero.
template <class T>
class Lanes {
 public:
  explicit Lanes(int64_t remaining) : count_(static_cast<int>(std::min<int64_t>(remaining, kLanes<T>))) {}

  [[gnu::always_inline]] Packet<T> load(const T* from) const {
#ifdef EIGEN_VECTORIZE_AVX512
    if constexpr (std::same_as<T, float>) return _mm512_maskz_loadu_ps(mask(), from);
    if constexpr (std::same_as<T, double>) return _mm512_maskz_loadu_pd(mask(), from);
#endif
    if (count_ == kLanes<T>) [[likely]]
      return load_packet(from);
#if defined(EIGEN_VECTORIZE_AVX2) && !defined(EIGEN_VECTORIZE_AVX512)
    if constexpr (std::same_as<T, float>) return _mm256_maskload_ps(from, lane_mask());
    if constexpr (std::same_as<T, double>) return _mm256_maskload_pd(from, lane_mask());
#endif
    T padded[kLanes<T>] = {};
    copy_lanes(from, padded);
    return load_packet(padded);
  }

  [[gnu::always_inline]] void store(T* to, Packet<T> value) const {
#ifdef EIGEN_VECTORIZE_AVX512
    if constexpr (std::same_as<T, float>) return _mm512_mask_storeu_ps(to, mask(), value);
    if constexpr (std::same_as<T, double>) return _mm512_mask_storeu_pd(to, mask(), value);
#endif
    if (count_ == kLanes<T>) [[likely]]
      return packets::pstoreu(to, value);
#if defined(EIGEN_VECTORIZE_AVX2) && !defined(EIGEN_VECTORIZE_AVX512)
    if constexpr (std::same_as<T, float>) return _mm256_maskstore_ps(to, lane_mask(), value);
    if constexpr (std::same_as<T, double>) return _mm256_maskstore_pd(to, lane_mask(), value);
#endif
    T padded[kLanes<T>];
    packets::pstoreu(padded, value);
    copy_lanes(padded, to);
  }

  [[gnu::always_inline]] void add_to(T* to, Packet<T> value) const { store(to, packets::padd(load(to), value)); }

 private:
  unsigned mask() const { return (1U << count_) - 1; }
#if defined(EIGEN_VECTORIZE_AVX2) && !defined(EIGEN_VECTORIZE_AVX512)
  __m256i lane_mask() const {
    const auto words = static_cast<int>(count_ * sizeof(T) / sizeof(int));
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(words), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  }
#endif

  // With a fixed trip count this stays inline; a call to memcpy would make the caller spill its vectors.
  [[gnu::always_inline]] void copy_lanes(const T* from, T* to) const {
    for (int lane = 0; lane < kLanes<T> - 1; ++lane) {
      if (lane < count_) to[lane] = from[lane];
    }
  }

  int count_;
};

// Calls `work(i)` for i in [0, kCount), unrolled, so that arrays of packets stay in registers.
template <int kCount, class Work>
[[gnu::always_inline]] inline void unrolled(const Work& work) {
#pragma GCC unroll 16
  for (int i = 0; i < kCount; ++i) work(i);
}

}  // namespace engine::ENGINE_ISA
