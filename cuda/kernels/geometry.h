// How the work of a kernel is laid over threads, as data that the host works out. NVRTC can compile this.
#pragma once

#include <cstdint>

namespace engine::internal::gpu {

// A block has a power of two of threads, from one warp to kMostThreads.
inline constexpr int kWarp = 32, kMostThreads = 256;
// The elements that a thread loads before it uses any, so that enough loads are under way to keep the memory busy.
inline constexpr int kAtOnce = 4;

// A positive number with what it takes to divide by it with a multiplication (Granlund and Montgomery, 1994). The GPU
// has no instruction for integer division.
struct Divisor {
  int64_t value = 1;
  uint64_t multiplier = 1;
  int shift = 0;
};

// The same for 32 bits, which takes a third of the instructions and half the registers.
struct ShortDivisor {
  int value = 1;
  uint32_t multiplier = 1;
  int shift = 0;
};

// Element i of a broadcast is at the sum of i / below % count * stride, over the groups of axes that its source has.
struct BroadcastTerm {
  Divisor below, count;
  int64_t stride = 0;
};

// The elements of a fused chain as rows, of which the last may be short. `lanes` neighbouring threads share a row.
struct FusedRows {
  int64_t count, rows, length;
  int lanes;
};

// A tensor [outer, length, inner] as strips: up to `columns` neighbours of the inner axis, along one part of the middle
// axis. A strip has columns * lanes neighbouring threads, and both numbers are powers of two.
struct Strips {
  int64_t length, inner, part_length;
  int64_t count;
  Divisor parts, strips_across;
  int columns, lanes;
};

}  // namespace engine::internal::gpu
