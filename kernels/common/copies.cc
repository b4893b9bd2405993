// The blocks that copies are made of.
#include "kernels/common/copies.h"

#include <utility>

#include "engine/core/shape_math.h"

namespace engine::internal {

int64_t CopyBlock::count() const {
  int64_t product = 1;
  for (const CopyAxis& axis : axes) product *= axis.count;
  return product;
}

CopyBlock dense_block(const Shape& counts, const Shape& from, const Shape& to) {
  CopyBlock block{std::vector<CopyAxis>(counts.rank())};
  int64_t from_stride = 1;
  int64_t to_stride = 1;
  for (int axis = counts.rank() - 1; axis >= 0; --axis) {
    block.axes[axis] = {counts[axis], from_stride, to_stride};
    from_stride *= from[axis];
    to_stride *= to[axis];
  }
  return block;
}

CopyBlock repeated_block(const Shape& counts, const Shape& to) {
  CopyBlock block = dense_block(counts, to, to);
  for (CopyAxis& axis : block.axes) axis.from = 0;
  return block;
}

// A broadcast is a tiling in which each axis has one copy or one element.
CopyBlock tiled_block(const Shape& from, const Shape& to) {
  Shape item;
  while (item.rank() + from.rank() < to.rank()) item.push_back(1);
  item = concat_shapes(item, from);
  const CopyBlock first = dense_block(item, item, to);
  CopyBlock block;
  for (int i = 0; i < to.rank(); ++i) {
    block.axes.push_back({to[i] / item[i], 0, first.axes[i].to * item[i]});
    block.axes.push_back(first.axes[i]);
  }
  return block;
}

CopyBlock transposed_block(const Shape& from, std::span<const int64_t> permutation) {
  Shape to;
  for (const int64_t axis : permutation) to.push_back(from[axis]);
  const CopyBlock source = dense_block(from, from, from);
  CopyBlock block = dense_block(to, to, to);
  for (int i = 0; i < to.rank(); ++i) block.axes[i].from = source.axes[wrap_axis(permutation[i], to.rank())].from;
  return block;
}

CopyBlock reversed_roles(CopyBlock block) {
  for (CopyAxis& axis : block.axes) std::swap(axis.from, axis.to);
  std::swap(block.from_offset, block.to_offset);
  return block;
}

std::vector<CopyAxis> merged_axes(const std::vector<CopyAxis>& axes, int64_t width) {
  std::vector<CopyAxis> merged;
  for (const CopyAxis& axis : axes) {
    if (axis.count == 1) continue;
    const CopyAxis next = {axis.count, axis.from * width, axis.to * width};
    if (!merged.empty() && merged.back().from == next.from * next.count && merged.back().to == next.to * next.count) {
      merged.back() = {merged.back().count * next.count, next.from, next.to};
    } else {
      merged.push_back(next);
    }
  }
  return merged;
}

}  // namespace engine::internal
