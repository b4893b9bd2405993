// The inner loops of Sum, Prod, Max, Min, All and Any.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "engine/dtype.h"

namespace engine::ENGINE_ISA {

struct ReductionLoops {
  // Reduces each of `rows` consecutive rows of `length` elements, which may be 0, to one.
  void (*rows)(const void* input, int64_t rows, int64_t length, void* output);
  // Reduces the first `width` elements of `rows` rows, at least one, that start `stride` elements apart, to one row.
  void (*columns)(const void* input, int64_t rows, int64_t stride, int64_t width, void* output);
  // Divides `count` elements in place. Only sums have it.
  void (*divide)(void* elements, int64_t count, int64_t divisor);
  int64_t element_size;
};

ReductionLoops reduction_loops(std::string_view op, DType type);

// Reduces a row of any length to one element, by halving it.
void reduce_long_row(const ReductionLoops& loops, const std::byte* in, int64_t length, std::byte* out);

}  // namespace engine::ENGINE_ISA
