// Copying between strided views of buffers: the engine of every kernel that moves elements by a fixed pattern.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/device/kernel.h"

namespace engine::internal {

// `count` steps, each of which moves on by `from` elements in the source and by `to` in the target.
struct CopyAxis {
  int64_t count = 1;
  int64_t from = 0;
  int64_t to = 0;
};

// The elements of a block. Axes go from the outermost of the target to its innermost.
struct CopyBlock {
  std::vector<CopyAxis> axes;
  int64_t from_offset = 0;
  int64_t to_offset = 0;
};

// A block of shape `counts`, at the start of dense tensors of the shapes `from` and `to`, which have the same rank.
CopyBlock dense_block(const Shape& counts, const Shape& from, const Shape& to);
// The same for a source that is a single element.
CopyBlock repeated_block(const Shape& counts, const Shape& to);

// The copies that make up a kernel. They run in order, so a later one may overwrite or read what an earlier one wrote.
class CopyList {
 public:
  // Sources besides the kernel's inputs.
  static constexpr int kZero = -1;
  static constexpr int kOwnOutput = -2;

  // The elements have the type of output 0.
  explicit CopyList(const KernelSetup& setup);
  ~CopyList();

  CopyList& add(int source, const CopyBlock& block, int output = 0);
  Kernel kernel() const;

 private:
  class Copy;

  int64_t width_;
  int threads_;
  std::vector<Copy> copies_;
};

}  // namespace engine::internal
