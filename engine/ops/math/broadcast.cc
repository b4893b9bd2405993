// Undoing a broadcast, with as few nodes as the static shapes allow.
#include "engine/ops/math/broadcast.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "engine/array.h"
#include "engine/math.h"

namespace engine::internal {
namespace {

// The axes along which a tensor of shape `like` may have been repeated to meet one of shape `other`, or nothing if
// only a run can tell. Summing an axis of length 1 does no harm.
std::optional<std::vector<int64_t>> repeated_axes(const Shape& like, const Shape& other) {
  if (!like.has_rank() || !other.has_rank()) return std::nullopt;
  const int rank = std::max(like.rank(), other.rank());
  std::vector<int64_t> axes;
  for (int back = rank; back > 0; --back) {
    const bool is_new = back > like.rank();
    if (!is_new && (back > other.rank() || other[-back] == 1)) continue;
    if (!is_new && like[-back] < 0) return std::nullopt;
    if (is_new || like[-back] == 1) axes.push_back(rank - back);
  }
  return axes;
}

}  // namespace

Value unbroadcast(const Value& grad, const Value& like, const Value& other) {
  if (like.same_as(other) || other.shape().rank() == 0) return grad;
  if (like.shape().rank() == 0) return reduce_sum(grad);
  const std::optional<std::vector<int64_t>> axes = repeated_axes(like.shape(), other.shape());
  if (!axes) {
    const Value like_shape = shape(like);
    return reshape(reduce_sum(grad, broadcast_gradient_args(like_shape, shape(grad)).first), like_shape);
  }
  if (axes->empty()) return grad;
  std::vector<int64_t> new_axes(std::max(other.shape().rank() - like.shape().rank(), 0));
  std::iota(new_axes.begin(), new_axes.end(), 0);
  if (*axes == new_axes) return reduce_sum(grad, new_axes);
  const Value sum = reduce_sum(grad, *axes, {.keepdims = true});
  return new_axes.empty() ? sum : squeeze(sum, new_axes);
}

Value unbroadcast(const Value& grad, const Value& like) { return unbroadcast(grad, like, grad); }

}  // namespace engine::internal
