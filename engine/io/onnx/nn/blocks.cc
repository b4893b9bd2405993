// Moving blocks of pixels: between space and depth, from columns into an image, and about the centre.
#include <algorithm>

#include "engine/io/onnx/nn/families.h"
#include "engine/io/onnx/nn/sliding.h"
#include "engine/math.h"

namespace engine::internal::onnx {
namespace {

int64_t block_size(const NodeContext& node) {
  const int64_t size = node.integer("blocksize");
  require(size > 0 && size <= INT32_MAX, "blocksize must be positive and fit 32 bits, but is {}", size);
  return size;
}

// Whether a block's place counts before the channel.
bool is_depth_last(const NodeContext& node) { return node.choice("mode", {"DCR", "CRD"}) == "DCR"; }

Outputs from_depth(NodeContext& node) {
  const int64_t block = block_size(node);
  const Lengths x = lengths_of(fitted(node.input(0), Shape::unknown(4)), 0, 4);
  const Length depth = x[1] / (block * block);
  const Value moved =
      is_depth_last(node)
          ? transpose(reshape(node.input(0), {x[0], block, block, depth, x[2], x[3]}), {0, 3, 4, 1, 5, 2})
          : transpose(reshape(node.input(0), {x[0], depth, block, block, x[2], x[3]}), {0, 1, 4, 2, 5, 3});
  return reshape(moved, {x[0], depth, x[2] * block, x[3] * block});
}

Outputs to_depth(NodeContext& node) {
  const int64_t block = block_size(node);
  const Lengths x = lengths_of(fitted(node.input(0), Shape::unknown(4)), 0, 4);
  const Length height = x[2] / block, width = x[3] / block;
  const Value moved = transpose(reshape(node.input(0), {x[0], x[1], height, block, width, block}),
                                is_depth_last(node) ? Integers{0, 3, 5, 1, 2, 4} : Integers{0, 1, 3, 5, 2, 4});
  return reshape(moved, {x[0], x[1] * (block * block), height, width});
}

// Sums each element into its pixel. Those that fall in the padding get a negative number, which drops them.
Outputs columns_to_image(NodeContext& node) {
  const int64_t count = std::max(node.input(1).shape()[0], node.input(2).shape()[0]);
  if (count < 0) node.refuse("an unknown number of spatial axes");
  require(count > 0 && count < Shape::kMaxRank / 2, "there cannot be {} spatial axes", count);
  const int axes = static_cast<int>(count);
  const Value columns = fitted(node.input(0), Shape::unknown(3));
  const Lengths image = lengths_input(node, 1, axes);
  const Sliding window(node, lengths_input(node, 2, axes));
  // [block..., windows...]
  Value pixels = constant(0);
  Lengths windows;
  for (int axis = 0; axis < axes; ++axis) {
    Lengths own(size_t{2} * axes, 1);
    own[axis] = window.kernel[axis];
    own[axes + axis] = windows.emplace_back(window.count(axis, image[axis]));
    const Value taps = reshape(transpose(window.taps(axis, image[axis])), listed({own}));
    pixels = where(pixels >= 0 && taps >= 0 && taps < image[axis], pixels * image[axis] + taps, -1);
  }
  const Lengths leading = {length_of(columns, 0), length_of(columns, 1) / product(window.kernel)};
  const Value rows = transpose(reshape(columns, {product(leading), product(window.kernel) * product(windows)}));
  const Value sums = unsorted_segment_sum(rows, reshape(pixels, {-1}), product(image));
  return reshape(transpose(sums), listed({leading, image}));
}

Outputs center_crop_pad(NodeContext& node) {
  const int rank = node.rank(0);
  const Value x = fitted(node.input(0), Shape::unknown(rank));
  const Integers axes = node.integers("axes", axes_between(0, rank));
  const Lengths wanted = lengths_input(node, 1, static_cast<int>(axes.size()));
  Lengths before(rank, 0), after(rank, 0);
  Shape result = x.shape();
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = wrap_axis(axes[i], rank);
    // The odd element is added to the end, or cut off it.
    const Length change = wanted[i] - length_of(x, axis);
    before[axis] = larger(change, 0) / 2 - larger(0 - change, 0) / 2;
    after[axis] = change - before[axis];
    result.set(axis, wanted[i].number());
  }
  return fitted(pad_or_crop(x, 0, before, after), result);
}

}  // namespace

void register_block_converters(ConverterTable& table) {
  table.add("DepthToSpace", from_depth);
  table.add("SpaceToDepth", to_depth);
  table.add("Col2Im", columns_to_image);
  table.add("CenterCropPad", center_crop_pad);
}

}  // namespace engine::internal::onnx
