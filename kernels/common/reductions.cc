// The axes and the starting values of reductions.
#include "kernels/common/reductions.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/core/convert.h"
#include "engine/core/shape_math.h"

namespace engine::internal {

AxisSplit split_at(const Shape& shape, int64_t axis) {
  const int at = wrap_axis(axis, shape.rank());
  return {sub_shape(shape, 0, at).num_elements(), shape[at], sub_shape(shape, at + 1).num_elements()};
}

std::vector<AxisGroup> group_axes(const Shape& shape, const std::vector<int64_t>& axes) {
  std::vector<AxisGroup> groups;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool reduced =
        std::ranges::any_of(axes, [&](int64_t given) { return wrap_axis(given, shape.rank()) == axis; });
    if (groups.empty() || groups.back().reduced != reduced) groups.push_back({1, reduced});
    groups.back().length *= shape[axis];
  }
  return groups;
}

Tensor declared_limit(const NodeView& node, bool highest) {
  const Node& source = node.node().source();
  const DType declared = source.type == node.node().type ? source.outputs[0].dtype : node.output_type();
  const Tensor limit = dispatch_plain(declared, [&]<class T>(T) {
    if constexpr (HalfFloat<T>) {
      T number(highest ? INFINITY : -INFINITY);
      --number.bits;  // The last finite number comes just before infinity.
      return Tensor(number);
    } else {
      return Tensor(highest ? std::numeric_limits<T>::max() : std::numeric_limits<T>::lowest());
    }
  });
  return limit.cast(node.output_type());
}

}  // namespace engine::internal
