// The register-blocked micro-kernel of matrix products.
#pragma once

#include <cstdint>

#include "kernels/cpu/product/lookahead.h"
#include "kernels/cpu/simd/product/epilogue.h"

namespace engine::ENGINE_ISA {

// A block of rows of a, and one tile's width of b and c. Element (i, k) of a is at a_rows[i] + a_depth[k].
template <class T>
struct Panel {
  const T* a;
  const int64_t* a_rows;
  const int64_t* a_depth;
  // The step of a_depth within each kDepthGroup of it, or 0 if it has none.
  int64_t a_step;
  int64_t depth;
  // Its rows can be read up to a whole number of packets.
  const T* b;
  int64_t b_stride;
  // Row i is at c + c_offset + c_rows[i], and begins with this column.
  T* c;
  int64_t c_offset;
  const int64_t* c_rows;
  int64_t first_column;
  int64_t columns;
  bool adds_to_c;
  bool prefetches_c;
  const Epilogue* epilogue;
  internal::Lookahead* lookahead;
};

// For float and double.
template <class T>
void multiply_panel(const Panel<T>& panel, int64_t rows);

}  // namespace engine::ENGINE_ISA
