// The axes that reductions and scans work along, and the values that they start from.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/graph/op_def.h"

namespace engine::internal {

// A tensor seen as [outer, length, inner] around one axis.
struct AxisSplit {
  int64_t outer = 1, length = 1, inner = 1;
};

AxisSplit split_at(const Shape& shape, int64_t axis);

// Neighbouring axes that are all reduced, or all kept.
struct AxisGroup {
  int64_t length;
  bool reduced;
};

// Axes of one element are left out.
std::vector<AxisGroup> group_axes(const Shape& shape, const std::vector<int64_t>& axes);

// The lowest or highest finite number of the type that the user gave the node, before the compiler widened it, as a
// scalar of the kernel's type.
Tensor declared_limit(const NodeView& node, bool highest);

}  // namespace engine::internal
