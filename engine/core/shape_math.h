// Arithmetic on partly known shapes, for shape rules and kernels. Each function fails on shapes that cannot fit.
#pragma once

#include <cstdint>
#include <string_view>

#include "engine/shape.h"

namespace engine::internal {

// An axis in [-rank, rank) as one in [0, rank).
int wrap_axis(int64_t axis, int rank);

constexpr bool dims_agree(int64_t a, int64_t b) { return a < 0 || b < 0 || a == b; }

// The better known of two dimensions that must be equal; `what` names them, as in "the inner dimensions".
int64_t merge_dims(int64_t a, int64_t b, std::string_view what);
// Sum and product that keep -1 as unknown and fail on overflow.
int64_t add_dims(int64_t a, int64_t b);
int64_t multiply_dims(int64_t a, int64_t b);

// All that is known from two descriptions of one shape.
Shape merge_shapes(const Shape& a, const Shape& b);
// The most that is known of a tensor that has either shape.
Shape relax_shapes(const Shape& a, const Shape& b);
Shape broadcast_shapes(const Shape& a, const Shape& b);

// `shape`, given its rank if that was unknown; `what` names the tensor, as in "the filter".
Shape with_rank(const Shape& shape, int rank, std::string_view what);
void require_min_rank(const Shape& shape, int rank, std::string_view what);

// The axes [first, last), where negative bounds count from the end. Unknown if the rank is.
Shape sub_shape(const Shape& shape, int first, int last = Shape::kMaxRank);
Shape concat_shapes(const Shape& a, const Shape& b);

}  // namespace engine::internal
