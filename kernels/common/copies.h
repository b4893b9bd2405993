// The ops that move elements by a fixed pattern, each as a list of copies between strided views of buffers.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "engine/graph/op_def.h"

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

  int64_t count() const;
};

// A block of shape `counts`, at the start of dense tensors of the shapes `from` and `to`, which have the same rank.
CopyBlock dense_block(const Shape& counts, const Shape& from, const Shape& to);
// The same for a source that is a single element.
CopyBlock repeated_block(const Shape& counts, const Shape& to);
// All of a tensor of shape `to`, from one of shape `from` that it tiles or broadcasts.
CopyBlock tiled_block(const Shape& from, const Shape& to);
// All of a tensor whose axis i is axis `permutation[i]` of one of shape `from`.
CopyBlock transposed_block(const Shape& from, std::span<const int64_t> permutation);
// The copy back from the target to the source.
CopyBlock reversed_roles(CopyBlock block);

// In bytes, without axes of one step, and with each axis that continues the next one merged into it.
std::vector<CopyAxis> merged_axes(const std::vector<CopyAxis>& axes, int64_t width);

// A block of a kernel's input, copied to one of its outputs. The elements have the type of output 0.
struct Copy {
  // Sources besides the inputs.
  static constexpr int kZero = -1;
  static constexpr int kOwnOutput = -2;

  int source;
  CopyBlock block;
  int output = 0;
};

// They may run in any order, but for two cases: a copy that covers its whole output comes before those after it, and
// one from kOwnOutput comes after those before it.
using CopyList = std::vector<Copy>;

struct CopyOp {
  std::string_view name;
  CopyList (*copies)(const NodeView&);
};

std::span<const CopyOp> rearranging_ops();
std::span<const CopyOp> diagonal_ops();

}  // namespace engine::internal
