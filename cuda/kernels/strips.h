// Walking along the middle axis of a tensor [outer, length, inner], for reductions, scans and softmax.
#pragma once

#include "cuda/kernels/elements.h"
#include "kernels/scalar/arithmetic.h"

namespace engine::internal::gpu {

// One thread's view of its strip. A thread without a column has an empty one, and still takes part in combining.
struct Strip {
  const Strips& all;
  int lane;
  bool exists;
  int64_t outer, part, column, begin, end;

  __device__ int64_t element(int64_t position) const { return (outer * all.length + position) * all.inner + column; }
  // In a tensor [outer, parts, inner].
  __device__ int64_t result(int64_t of_part) const { return (outer * all.parts.value + of_part) * all.inner + column; }
  __device__ bool leads() const { return exists && lane == 0; }

  // Calls `work` with this thread's elements, kAtOnce at a time, and the position of the first. They are `lanes`
  // positions apart, and `filler` stands for those past the end.
  template <class T, class Read, class Work>
  __device__ void for_each_pack(T filler, const Read& read, const Work& work) const {
    ENGINE_KEEP_ROLLED
    for (int64_t first = begin + lane; first < end; first += kAtOnce * all.lanes) {
      T items[kAtOnce];
      for (int i = 0; i < kAtOnce; ++i) items[i] = first + i * all.lanes < end ? read(first + i * all.lanes) : filler;
      work(items, first);
    }
  }

  // Calls `write(position, read(position))` for each of this thread's positions.
  template <class Read, class Write>
  __device__ void transform(const Read& read, const Write& write) const {
    for_each_pack(decltype(read(0))(), read, [&](const auto* items, int64_t first) {
      for (int i = 0; i < kAtOnce; ++i) {
        if (first + i * all.lanes < end) write(first + i * all.lanes, items[i]);
      }
    });
  }

  template <class T, class Combine>
  __device__ T combine_lanes(T value, const Combine& combine) const {
    return combine_across(value, all.columns, all.columns * all.lanes, combine);
  }

  // Combines `read(position)` over the whole strip, and gives that to each of its lanes.
  template <class T, class Combine, class Read>
  __device__ T fold(T identity, const Combine& combine, const Read& read) const {
    static_assert(kAtOnce == 4);
    T total = identity;
    for_each_pack(identity, read, [&](const T* items, int64_t) {
      total = combine(total, combine(combine(items[0], items[1]), combine(items[2], items[3])));
    });
    return combine_lanes(total, combine);
  }
};

// All threads of a block call `work` equally often.
template <class Work>
__device__ void for_each_strip(const Strips& strips, const Work& work) {
  const int span = strips.columns * strips.lanes, per_block = blockDim.x / span;
  const int team = threadIdx.x / span, lane = (threadIdx.x & (span - 1)) / strips.columns;
  for (int64_t first = static_cast<int64_t>(blockIdx.x) * per_block; first < strips.count;
       first += static_cast<int64_t>(gridDim.x) * per_block) {
    int64_t outer = first + team;
    const int64_t column =
        take_digit(outer, strips.strips_across) * strips.columns + (threadIdx.x & (strips.columns - 1));
    const int64_t part = take_digit(outer, strips.parts), begin = part * strips.part_length;
    const bool exists = first + team < strips.count && column < strips.inner;
    work(Strip{strips, lane, exists, outer, part, column, begin,
               exists ? least(begin + strips.part_length, strips.length) : begin});
  }
}

// The ends of a type's range, which for floats are the infinities.
template <class T>
__device__ T highest() {
  if constexpr (std::is_floating_point_v<T>) {
    return INFINITY;
  } else {
    return ~uint64_t{0} >> int{std::is_signed_v<T>};
  }
}
template <class T>
__device__ T lowest() {
  return std::is_signed_v<T> ? -highest<T>() - 1 : 0;
}

}  // namespace engine::internal::gpu
