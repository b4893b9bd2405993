// Kernels that slice, join, pad, repeat and transpose. Each is a list of strided copies.
#include <algorithm>

#include "engine/core/shape_math.h"
#include "engine/ops/array/slices.h"
#include "kernels/cpu/array_kernels.h"
#include "kernels/cpu/strided_copy.h"

namespace engine::internal {
namespace {

CopyBlock whole_block(const Shape& shape) { return dense_block(shape, shape, shape); }

CopyBlock reversed_roles(CopyBlock block) {
  for (CopyAxis& axis : block.axes) std::swap(axis.from, axis.to);
  std::swap(block.from_offset, block.to_offset);
  return block;
}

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

Kernel slice_kernel(KernelSetup& setup) {
  return CopyList(setup).add(0, selected_block(select_slice(setup), setup.input_shape(0))).kernel();
}

Kernel strided_slice_kernel(KernelSetup& setup) {
  const Shape& whole = setup.input_shape(0);
  return CopyList(setup).add(0, selected_block(select_strided_slice(setup, whole), whole)).kernel();
}

Kernel strided_slice_grad_kernel(KernelSetup& setup) {
  const Shape& whole = setup.output_shape();
  CopyList copies(setup);
  if (setup.input_shape(4).num_elements() < whole.num_elements())
    copies.add(CopyList::kZero, repeated_block(whole, whole));
  return copies.add(4, reversed_roles(selected_block(select_strided_slice(setup, whole), whole))).kernel();
}

Kernel reverse_kernel(KernelSetup& setup) {
  CopyBlock block = whole_block(setup.output_shape());
  const std::vector<int64_t> axes = *setup.integers(1);
  for (const int64_t number : axes) {
    CopyAxis& axis = block.axes[wrap_axis(number, setup.output_shape().rank())];
    block.from_offset += (axis.count - 1) * axis.from;
    axis.from = -axis.from;
  }
  return CopyList(setup).add(0, block).kernel();
}

Kernel transpose_kernel(KernelSetup& setup) {
  const std::vector<int64_t> perm = *setup.integers(1);
  const CopyBlock input = whole_block(setup.input_shape(0));
  CopyBlock block = whole_block(setup.output_shape());
  for (size_t i = 0; i < perm.size(); ++i)
    block.axes[i].from = input.axes[wrap_axis(perm[i], setup.output_shape().rank())].from;
  return CopyList(setup).add(0, block).kernel();
}

// A broadcast is a tiling in which each axis has one copy or one element.
Kernel repeat_kernel(const KernelSetup& setup, int input) {
  const Shape& result = setup.output_shape();
  Shape item;
  while (item.rank() + setup.input_shape(input).rank() < result.rank()) item.push_back(1);
  item = concat_shapes(item, setup.input_shape(input));
  const CopyBlock first = dense_block(item, item, result);
  CopyBlock block;
  for (int i = 0; i < result.rank(); ++i) {
    block.axes.push_back({result[i] / item[i], 0, first.axes[i].to * item[i]});
    block.axes.push_back(first.axes[i]);
  }
  return CopyList(setup).add(input, block).kernel();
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

Kernel join_kernel(const KernelSetup& setup, int first, int last, int64_t axis) {
  PartBlocks blocks(setup.output_shape(), axis);
  CopyList copies(setup);
  for (int i = first; i < last; ++i) copies.add(i, blocks.next(setup.input_shape(i)));
  return copies.kernel();
}

Kernel cut_kernel(const KernelSetup& setup, int input, int64_t axis) {
  PartBlocks blocks(setup.input_shape(input), axis);
  CopyList copies(setup);
  for (int i = 0; i < setup.output_count(); ++i)
    copies.add(input, reversed_roles(blocks.next(setup.output_shape(i))), i);
  return copies.kernel();
}

// Places the input, then grows the finished box by the margins of one axis after another, innermost first.
Kernel pad_kernel(KernelSetup& setup) {
  const std::vector<int64_t> amounts = *setup.integers(1);
  const Shape& input = setup.input_shape(0);
  const bool mirrors = setup.node().type == "MirrorPad";
  const int64_t skipped = mirrors && setup.attr<std::string>("mode") == "REFLECT" ? 1 : 0;
  const int source = mirrors ? CopyList::kOwnOutput : setup.input_count() > 2 ? 2 : CopyList::kZero;

  CopyBlock box = dense_block(input, input, setup.output_shape());
  for (size_t i = 0; i < box.axes.size(); ++i) box.to_offset += amounts[2 * i] * box.axes[i].to;
  CopyList copies(setup);
  copies.add(0, box);
  for (CopyAxis& axis : box.axes) axis.from = mirrors ? axis.to : 0;
  for (int64_t i = input.rank() - 1; i >= 0; --i) {
    const int64_t stride = box.axes[i].to;
    // Positions count from the start of the input. The mirror image is read backwards from `mirrored`.
    const auto add_margin = [&](int64_t count, int64_t first, int64_t mirrored) {
      CopyBlock margin = box;
      margin.axes[i] = {count, -box.axes[i].from, stride};
      margin.from_offset = mirrors ? box.to_offset + mirrored * stride : 0;
      margin.to_offset += first * stride;
      copies.add(source, margin);
    };
    const int64_t before = amounts[2 * i];
    add_margin(before, -before, before - 1 + skipped);
    add_margin(amounts[2 * i + 1], input[i], input[i] - 1 - skipped);
    box.axes[i].count = setup.output_shape()[i];
    box.to_offset -= before * stride;
  }
  return copies.kernel();
}

Kernel bitcast_kernel(KernelSetup& setup) { return CopyList(setup).add(0, whole_block(setup.output_shape())).kernel(); }

}  // namespace

void register_rearrange_kernels(KernelTable& table) {
  const auto add = [&](std::string_view op, Kernel (*prepare)(KernelSetup&)) {
    table.add({.op = op, .types = kPlain, .prepare = prepare});
  };
  add("Slice", slice_kernel);
  add("StridedSlice", strided_slice_kernel);
  add("StridedSliceGrad", strided_slice_grad_kernel);
  add("ReverseV2", reverse_kernel);
  add("Transpose", transpose_kernel);
  add("Bitcast", bitcast_kernel);
  for (const char* op : {"Pad", "PadV2", "MirrorPad"}) add(op, pad_kernel);
  for (const char* op : {"Tile", "BroadcastTo"}) add(op, [](KernelSetup& setup) { return repeat_kernel(setup, 0); });
  add("Fill", [](KernelSetup& setup) { return repeat_kernel(setup, 1); });
  add("Concat", [](KernelSetup& setup) { return join_kernel(setup, 1, setup.input_count(), *setup.integer(0)); });
  add("ConcatV2", [](KernelSetup& setup) {
    const int count = setup.input_count() - 1;
    return join_kernel(setup, 0, count, *setup.integer(count));
  });
  add("Pack",
      [](KernelSetup& setup) { return join_kernel(setup, 0, setup.input_count(), setup.attr<int64_t>("axis")); });
  add("Unpack", [](KernelSetup& setup) { return cut_kernel(setup, 0, setup.attr<int64_t>("axis")); });
  add("Split", [](KernelSetup& setup) { return cut_kernel(setup, 1, *setup.integer(0)); });
  add("SplitV", [](KernelSetup& setup) { return cut_kernel(setup, 0, *setup.integer(2)); });
}

}  // namespace engine::internal
