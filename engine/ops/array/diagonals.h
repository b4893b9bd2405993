// The band of diagonals that a MatrixDiag op reads or writes, for its shape rule and its kernel.
#pragma once

#include <algorithm>
#include <optional>

#include "engine/graph/op_def.h"

namespace engine::internal {

// Diagonal 0 is the main one, and those above it are positive. They are packed as rows, from `upper` down to `lower`.
struct Band {
  int64_t lower = 0;
  int64_t upper = 0;
  // Whether the short diagonals above and below the main one sit at the start of their rows, or at the end.
  bool upper_left = true;
  bool lower_left = true;

  int64_t count() const { return upper - lower + 1; }
  // The length of the packed rows; -1 if a side of the matrix is unknown.
  int64_t longest(int64_t rows, int64_t columns) const {
    if (rows < 0 || columns < 0) return -1;
    return std::min(rows + std::min<int64_t>(upper, 0), columns - std::max<int64_t>(lower, 0));
  }
};

// The band that input `index` names, or the main diagonal if the op has no such input; empty if it is unknown.
std::optional<Band> band_of(const NodeView& view, int index);

}  // namespace engine::internal
