// A kernel's walk over a batch of matrices.
#pragma once

#include <functional>
#include <string_view>

#include "engine/device/kernel.h"

namespace engine::internal {

// The matrices of input 0. Eigen's decompositions allocate their work space, so these kernels do.
struct Batch {
  explicit Batch(const NodeView& node);

  int64_t size() const { return rows * columns; }
  // A kernel that calls `work` with the index of each, sharing them among threads.
  Kernel for_each(std::function<void(const KernelCall&, int64_t)> work) const;
  // As in "the matrix at [1,0] of the batch is singular".
  [[noreturn]] void fail_at(int64_t index, std::string_view fault) const;

  Shape shape;
  int64_t count, rows, columns;
};

}  // namespace engine::internal
