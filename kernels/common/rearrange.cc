// The copies that slice, join, pad, repeat and transpose.
#include <utility>

#include "engine/core/shape_math.h"
#include "engine/ops/array/slices.h"
#include "kernels/common/copies.h"

namespace engine::internal {
namespace {

CopyBlock whole_block(const Shape& shape) { return dense_block(shape, shape, shape); }

// From the selected elements of `whole` to a dense tensor.
CopyBlock selected_block(const Selection& selection, const Shape& whole) {
  Shape counts;
  for (const SlicedAxis& axis : selection.axes) counts.push_back(axis.count);
  CopyBlock block = dense_block(counts, whole, counts);
  for (int i = 0; i < whole.rank(); ++i) {
    block.from_offset += selection.axes[i].first * block.axes[i].from;
    block.axes[i].from *= selection.axes[i].step;
  }
  return block;
}

CopyList slice_copies(const NodeView& node) { return {{0, selected_block(select_slice(node), node.input_shape(0))}}; }

CopyList strided_slice_copies(const NodeView& node) {
  const Shape& whole = node.input_shape(0);
  return {{0, selected_block(select_strided_slice(node, whole), whole)}};
}

CopyList strided_slice_grad_copies(const NodeView& node) {
  const Shape& whole = node.output_shape();
  CopyList copies;
  if (node.input_shape(4).num_elements() < whole.num_elements())
    copies.push_back({Copy::kZero, repeated_block(whole, whole)});
  copies.push_back({4, reversed_roles(selected_block(select_strided_slice(node, whole), whole))});
  return copies;
}

CopyList reverse_copies(const NodeView& node) {
  CopyBlock block = whole_block(node.output_shape());
  const std::vector<int64_t> axes = *node.integers(1);
  for (const int64_t number : axes) {
    CopyAxis& axis = block.axes[wrap_axis(number, node.output_shape().rank())];
    block.from_offset += (axis.count - 1) * axis.from;
    axis.from = -axis.from;
  }
  return {{0, block}};
}

// Between each part and its place in `whole`, where the parts lie side by side along `axis`.
class PartBlocks {
 public:
  PartBlocks(const Shape& whole, int64_t axis)
      : outer_(sub_shape(whole, 0, wrap_axis(axis, whole.rank())).num_elements()),
        row_(whole.num_elements() / outer_) {}

  CopyBlock next(const Shape& part) {
    const int64_t length = part.num_elements() / outer_;
    return {{{outer_, length, row_}, {length, 1, 1}}, 0, std::exchange(offset_, offset_ + length)};
  }

 private:
  int64_t outer_;
  int64_t row_;
  int64_t offset_ = 0;
};

CopyList join_copies(const NodeView& node, int first, int last, int64_t axis) {
  PartBlocks blocks(node.output_shape(), axis);
  CopyList copies;
  for (int i = first; i < last; ++i) copies.push_back({i, blocks.next(node.input_shape(i))});
  return copies;
}

CopyList cut_copies(const NodeView& node, int input, int64_t axis) {
  PartBlocks blocks(node.input_shape(input), axis);
  CopyList copies;
  for (int i = 0; i < node.output_count(); ++i)
    copies.push_back({input, reversed_roles(blocks.next(node.output_shape(i))), i});
  return copies;
}

// Places the input, then grows the finished box by the margins of one axis after another, innermost first.
CopyList pad_copies(const NodeView& node) {
  const std::vector<int64_t> amounts = *node.integers(1);
  const Shape& input = node.input_shape(0);
  const bool mirrors = node.node().type == "MirrorPad";
  const int64_t skipped = mirrors && node.attr<std::string>("mode") == "REFLECT" ? 1 : 0;
  const int source = mirrors ? Copy::kOwnOutput : node.input_count() > 2 ? 2 : Copy::kZero;

  CopyBlock box = dense_block(input, input, node.output_shape());
  for (size_t i = 0; i < box.axes.size(); ++i) box.to_offset += amounts[2 * i] * box.axes[i].to;
  CopyList copies;
  copies.push_back({0, box});
  for (CopyAxis& axis : box.axes) axis.from = mirrors ? axis.to : 0;
  for (int64_t i = input.rank() - 1; i >= 0; --i) {
    const int64_t stride = box.axes[i].to;
    // Positions count from the start of the input. The mirror image is read backwards from `mirrored`.
    const auto add_margin = [&](int64_t count, int64_t first, int64_t mirrored) {
      CopyBlock margin = box;
      margin.axes[i] = {count, -box.axes[i].from, stride};
      margin.from_offset = mirrors ? box.to_offset + mirrored * stride : 0;
      margin.to_offset += first * stride;
      copies.push_back({source, margin});
    };
    const int64_t before = amounts[2 * i];
    add_margin(before, -before, before - 1 + skipped);
    add_margin(amounts[2 * i + 1], input[i], input[i] - 1 - skipped);
    box.axes[i].count = node.output_shape()[i];
    box.to_offset -= before * stride;
  }
  return copies;
}

CopyList transpose_copies(const NodeView& node) {
  return {{0, transposed_block(node.input_shape(0), *node.integers(1))}};
}

template <int kInput>
CopyList repeat_copies(const NodeView& node) {
  return {{kInput, tiled_block(node.input_shape(kInput), node.output_shape())}};
}

}  // namespace

std::span<const CopyOp> rearranging_ops() {
  using View = const NodeView&;
  static constexpr CopyOp kOps[] = {
      {"Slice", slice_copies},
      {"StridedSlice", strided_slice_copies},
      {"StridedSliceGrad", strided_slice_grad_copies},
      {"ReverseV2", reverse_copies},
      {"Transpose", transpose_copies},
      {"Bitcast", [](View node) { return CopyList{{0, whole_block(node.output_shape())}}; }},
      {"Pad", pad_copies},
      {"PadV2", pad_copies},
      {"MirrorPad", pad_copies},
      {"Tile", repeat_copies<0>},
      {"BroadcastTo", repeat_copies<0>},
      {"Fill", repeat_copies<1>},
      {"Concat", [](View node) { return join_copies(node, 1, node.input_count(), *node.integer(0)); }},
      {"ConcatV2",
       [](View node) { return join_copies(node, 0, node.input_count() - 1, *node.integer(node.input_count() - 1)); }},
      {"Pack", [](View node) { return join_copies(node, 0, node.input_count(), node.attr<int64_t>("axis")); }},
      {"Unpack", [](View node) { return cut_copies(node, 0, node.attr<int64_t>("axis")); }},
      {"Split", [](View node) { return cut_copies(node, 1, *node.integer(0)); }},
      {"SplitV", [](View node) { return cut_copies(node, 0, *node.integer(2)); }},
  };
  return kOps;
}

}  // namespace engine::internal
