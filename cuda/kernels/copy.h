// Kernels that move elements by a fixed pattern.
#pragma once

#include "cuda/kernels/elements.h"

namespace engine::internal::gpu {

struct Offsets {
  int64_t from = 0, to = 0;
};

__device__ inline Offsets offsets_of(int64_t index, const StridedAxis* axes, int axis_count) {
  Offsets offsets;
  ENGINE_KEEP_ROLLED
  for (int i = 0; i < axis_count; ++i) {
    const int64_t step = i + 1 < axis_count ? take_digit(index, axes[i].count) : index;
    offsets.from += step * axes[i].from;
    offsets.to += step * axes[i].to;
  }
  return offsets;
}

ENGINE_KERNEL(copy, CopyParameters) {
  if (p.guard != nullptr && has_failed(p.guard)) return;
  const CopyParameters::Part& part = p.parts[blockIdx.y];
  for (int64_t first = grid_thread(); first < part.count; first += kAtOnce * grid_threads()) {
    const auto index = [&](int i) { return first + i * grid_threads(); };
    Offsets at[kAtOnce];
    for (int i = 0; i < kAtOnce; ++i) {
      if (index(i) < part.count) at[i] = offsets_of(index(i), p.axes + part.first_axis, part.axis_count);
    }
    with_word(part.word, [&]<class Word>(Word zero) {
      Word words[kAtOnce];
      for (int i = 0; i < kAtOnce; ++i)
        words[i] = part.from != nullptr ? static_cast<const Word*>(part.from)[at[i].from] : zero;
      for (int i = 0; i < kAtOnce; ++i) {
        if (index(i) < part.count) static_cast<Word*>(part.to)[at[i].to] = words[i];
      }
    });
  }
}

// A tile goes through shared memory, so that a warp both reads and writes neighbours. It needs kMostThreads threads.
template <class Word>
ENGINE_KERNEL(transpose, TransposeParameters) {
  constexpr int kTile = TransposeParameters::kTile, kLines = kMostThreads / kTile;
  // The extra column puts the elements of a column into different banks.
  __shared__ Word tile[kTile][kTile + 1];
  const int along = threadIdx.x % kTile, first_line = threadIdx.x / kTile;
  for (int64_t index = blockIdx.x; index < p.tiles; index += gridDim.x) {
    int64_t matrix = index;
    const int64_t left = take_digit(matrix, p.tiles_across) * kTile, top = take_digit(matrix, p.tiles_down) * kTile;
    const Offsets start = offsets_of(matrix, p.axes, p.axis_count);
    const Word* const from = static_cast<const Word*>(p.from) + start.from + top + left * p.from_column_stride;
    Word* const to = static_cast<Word*>(p.to) + start.to + top * p.to_row_stride + left;
    for (int i = 0; i < kTile / kLines; ++i) {
      const int column = first_line + i * kLines;
      if (top + along < p.rows && left + column < p.columns)
        tile[column][along] = from[column * p.from_column_stride + along];
    }
    __syncthreads();
    for (int i = 0; i < kTile / kLines; ++i) {
      const int row = first_line + i * kLines;
      if (top + row < p.rows && left + along < p.columns) to[row * p.to_row_stride + along] = tile[along][row];
    }
    __syncthreads();
  }
}

ENGINE_KERNEL(keep_band, BandParameters) {
  for_each_index(p.count, [&](int64_t index) {
    int64_t line = index;
    const int64_t column = take_digit(line, p.columns), row = line % p.rows;
    move_word(p.word, p.input, row - column <= p.below && column - row <= p.above ? index : kSkipped, p.output, index);
  });
}

}  // namespace engine::internal::gpu
