// The axes of a gather, for its shape rule and its kernel.
#pragma once

#include <optional>

#include "engine/graph/op_def.h"

namespace engine::internal {

struct GatherAxes {
  int batch_dims = 0;
  int axis = 0;
};

// For Gather and GatherV2; empty while the axis or a rank is unknown.
std::optional<GatherAxes> gather_axes(const NodeView& view);

// Whether the attribute `bad_indices_policy` asks to skip the indices that are out of range.
bool ignores_bad_indices(const NodeView& view);

// Throws for the tuple of coordinates at `position`, which is outside `bounds`.
[[noreturn]] void fail_on_index(int64_t position, const std::vector<int64_t>& tuple, const Shape& bounds);

}  // namespace engine::internal
