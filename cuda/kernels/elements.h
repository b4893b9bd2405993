// Reading and writing elements of a type that is known only at run time, which keeps the kernels few: arithmetic is
// compiled for float, double, int64_t and uint64_t, and narrower integers are widened as they are read.
#pragma once

#include <cmath>

#include "cuda/kernels/numbers.h"
#include "cuda/kernels/parameters.h"
#include "cuda/kernels/threads.h"

namespace engine::internal::gpu {

// Calls `visit` with the buffer's address as a pointer to its own type.
template <class Visit>
__device__ auto with_type(Buffer buffer, const Visit& visit) {
  switch (buffer.type) {
    case float32: return visit(static_cast<float*>(buffer.data));
    case float64: return visit(static_cast<double*>(buffer.data));
    case float16: return visit(static_cast<Half*>(buffer.data));
    case bfloat16: return visit(static_cast<BrainFloat*>(buffer.data));
    case int8: return visit(static_cast<int8_t*>(buffer.data));
    case int16: return visit(static_cast<int16_t*>(buffer.data));
    case int32: return visit(static_cast<int32_t*>(buffer.data));
    case int64: return visit(static_cast<int64_t*>(buffer.data));
    case uint8: return visit(static_cast<uint8_t*>(buffer.data));
    case uint16: return visit(static_cast<uint16_t*>(buffer.data));
    case uint32: return visit(static_cast<uint32_t*>(buffer.data));
    case uint64: return visit(static_cast<uint64_t*>(buffer.data));
    default: return visit(static_cast<bool*>(buffer.data));
  }
}

template <class T>
__device__ __noinline__ T load_converted(Buffer buffer, int64_t at) {
  return with_type(buffer, [at](const auto* data) { return gpu::convert<T>(data[at]); });
}

template <class T>
__device__ __noinline__ void store_converted(Buffer buffer, int64_t at, T value) {
  with_type(buffer, [at, value]<class To>(To* data) { data[at] = gpu::convert<To>(value); });
}

__device__ inline bool holds_floats(Buffer buffer) {
  return buffer.type == float32 || buffer.type == float64 || buffer.type == float16 || buffer.type == bfloat16;
}

// For a buffer of T if that is floating-point, and otherwise of any integers or of booleans.
template <class T>
__device__ T load(Buffer buffer, int64_t at) {
  if (std::is_floating_point_v<T> || buffer.type == int64) return static_cast<const T*>(buffer.data)[at];
  if (buffer.type == int32) return static_cast<T>(static_cast<const int32_t*>(buffer.data)[at]);
  return static_cast<T>(load_converted<int64_t>(buffer, at));
}

template <class T>
__device__ void store(Buffer buffer, int64_t at, T value) {
  if constexpr (std::is_floating_point_v<T>) {
    static_cast<T*>(buffer.data)[at] = value;
  } else if (buffer.type == int64) {
    static_cast<int64_t*>(buffer.data)[at] = static_cast<int64_t>(value);
  } else if (buffer.type == int32) {
    static_cast<int32_t*>(buffer.data)[at] = static_cast<int32_t>(value);
  } else {
    store_converted(buffer, at, static_cast<int64_t>(value));
  }
}

// For a buffer of any type.
template <class T>
__device__ T load_number(Buffer buffer, int64_t at) {
  return buffer.type == float32 ? static_cast<const float*>(buffer.data)[at] : load_converted<T>(buffer, at);
}

// Orders as the element does.
__device__ inline uint64_t load_key(Buffer buffer, int64_t at) {
  if (holds_floats(buffer)) return order_key(load_number<double>(buffer, at));
  return load<uint64_t>(buffer, at) ^ (buffer.type == uint64 ? 0 : uint64_t{1} << 63);
}

__device__ inline bool operator<(const Entry& a, const Entry& b) {
  return a.key != b.key ? a.key < b.key : a.index < b.index;
}
__device__ inline Entry exchange(Entry entry, int lane_mask) {
  return {exchange(entry.key, lane_mask), exchange(entry.index, lane_mask)};
}

// Calls `visit` with a zero of the type that has `bytes` bytes.
template <class Visit>
__device__ void with_word(int bytes, const Visit& visit) {
  switch (bytes) {
    case 1: return visit(uint8_t{});
    case 2: return visit(uint16_t{});
    case 4: return visit(uint32_t{});
    case 8: return visit(uint64_t{});
    default: return visit(Pack<uint32_t>{});
  }
}

// A negative `from_at` writes zeros.
__device__ inline void move_word(int bytes, const void* from, int64_t from_at, void* to, int64_t to_at) {
  with_word(bytes, [=]<class Word>(Word zero) {
    static_cast<Word*>(to)[to_at] = from_at < 0 ? zero : static_cast<const Word*>(from)[from_at];
  });
}

inline constexpr int64_t kSkipped = -1, kRefused = -2;

__device__ inline int64_t find_slice(const Slices& slices, int64_t position) {
  int64_t number = 0;
  ENGINE_KEEP_ROLLED
  for (int axis = 0; axis < slices.depth; ++axis) {
    const auto coordinate = load<int64_t>(slices.indices, position * slices.depth + axis);
    if (coordinate < 0) return slices.outside == Slices::Outside::fails ? kRefused : kSkipped;
    if (coordinate >= slices.bounds[axis]) return slices.outside == Slices::Outside::is_skipped ? kSkipped : kRefused;
    number = number * slices.bounds[axis] + coordinate;
  }
  return number;
}

// Whichever thread comes first looks for the first bad tuple, so that the message is the same on every run.
__device__ __noinline__ inline void report_slice(const Slices& slices) {
  if (!report(slices.site)) return;
  int64_t position = 0;
  while (find_slice(slices, position) != kRefused) ++position;
  slices.site.fault->values[0] = position;
  ENGINE_KEEP_ROLLED
  for (int axis = 0; axis < slices.depth; ++axis) {
    slices.site.fault->values[1 + axis] = load<int64_t>(slices.indices, position * slices.depth + axis);
  }
}

// The slice that a tuple names, or kSkipped if there is none.
__device__ inline int64_t slice_at(const Slices& slices, int64_t position) {
  const int64_t number = find_slice(slices, position);
  if (number != kRefused) return number;
  report_slice(slices);
  return kSkipped;
}

}  // namespace engine::internal::gpu
