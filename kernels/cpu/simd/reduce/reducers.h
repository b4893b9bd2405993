// What the kernels that reduce have in common: the value that each reduction starts from, and the loop over one row.
#pragma once

#include <cstdint>
#include <limits>

#include "engine/core/shape_math.h"
#include "engine/device/kernel.h"
#include "kernels/common/reductions.h"
#include "kernels/cpu/simd/packet.h"

namespace engine::ENGINE_ISA {

// The ends of a type's range, which for floats are the infinities.
template <class T>
inline constexpr T kGreatest =
    std::numeric_limits<T>::has_infinity ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();
template <class T>
inline constexpr T kLeast = std::numeric_limits<T>::has_infinity ? -kGreatest<T> : std::numeric_limits<T>::min();

// Folds the lanes of `partial` by halves, and on the way takes in `rest`, which has fewer elements than it has lanes.
template <class Combine, class T, int kBytes>
T finish_row(Packet<T, kBytes> partial, const T* rest, int64_t count) {
  constexpr int kHalf = kBytes / 2 / sizeof(T);
  if constexpr (kHalf == 1) {
    const T total = Combine()(partial[0], partial[1]);
    return count & 1 ? Combine()(total, *rest) : total;
  } else {
    using Half = Packet<T, kBytes / 2>;
    Half halves[2];
    store_packet(halves, partial);
    Half folded = Combine()(halves[0], halves[1]);
    if (count & kHalf) folded = Combine()(folded, load_packet<T, kBytes / 2>(rest));
    return finish_row<Combine, T, kBytes / 2>(folded, rest + (count & kHalf), count);
  }
}

// `Combine` must take vectors too, and leave any value unchanged when given `identity` first.
template <class Combine, class T>
[[gnu::always_inline]] inline T reduce_row(const T* row, int64_t length, T identity) {
  using V = Packet<T>;
  const Combine combine;
  V a = splat(identity);
  if (length >= 4 * kLanes<T>) {
    V b = a, c = a, d = a;
    for (; length >= 4 * kLanes<T>; length -= 4 * kLanes<T>, row += 4 * kLanes<T>) {
      a = combine(a, load_packet(row));
      b = combine(b, load_packet(row + kLanes<T>));
      c = combine(c, load_packet(row + 2 * kLanes<T>));
      d = combine(d, load_packet(row + 3 * kLanes<T>));
    }
    a = combine(combine(a, b), combine(c, d));
  }
  for (; length >= kLanes<T>; length -= kLanes<T>, row += kLanes<T>) a = combine(a, load_packet(row));
  return finish_row<Combine, T, kPacketBytes>(a, row, length);
}

}  // namespace engine::ENGINE_ISA
