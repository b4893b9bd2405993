// Which elements a slicing op takes, for its shape rule and its kernels.
#pragma once

#include <vector>

#include "engine/graph/op_def.h"

namespace engine::internal {

// The positions first, first + step... of one axis. `count` is -1 if it is not known.
struct SlicedAxis {
  int64_t first = 0;
  int64_t step = 1;
  int64_t count = -1;
};

struct Selection {
  std::vector<SlicedAxis> axes;  // One for each axis of the tensor that is sliced.
  Shape shape = Shape::unknown();
};

Selection select_slice(const NodeView& view);
// For a node whose inputs 1 to 3 and masks are those of StridedSlice.
Selection select_strided_slice(const NodeView& view, const Shape& whole);

// The mask attributes of such a node, and of such an op.
Attrs slice_masks(const NodeView& view);
Attrs default_slice_masks();

}  // namespace engine::internal
