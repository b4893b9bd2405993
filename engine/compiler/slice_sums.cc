// Turns a sum of padded slices into concatenations, along one axis at a time.
#include "engine/compiler/slice_sums.h"

#include <algorithm>
#include <map>
#include <optional>

#include "engine/compiler/patterns.h"
#include "engine/graph/build.h"
#include "engine/ops/array/slices.h"

namespace engine::internal {
namespace {

// Elements that lie in a box of the whole tensor, with zeros around them.
struct Box {
  Output elements;
  std::vector<int64_t> first;
  Shape shape;
};

std::optional<Box> box_of(Output term) {
  if (const Node* pad = producer(term, "Pad")) {
    Box box{.elements = pad->inputs[0], .shape = pad->input(0).shape};
    const std::vector<int64_t> amounts = NodeView(*pad).integers(1).value();
    for (size_t i = 0; i < amounts.size(); i += 2) box.first.push_back(amounts[i]);
    return box;
  }
  const Node* gradient = producer(term, "StridedSliceGrad");
  if (gradient == nullptr) return std::nullopt;
  Box box{.elements = gradient->inputs[4]};
  for (const SlicedAxis& axis : select_strided_slice(NodeView(*gradient), term.info().shape).axes) {
    if (axis.step != 1) return std::nullopt;
    box.first.push_back(axis.first);
    box.shape.push_back(axis.count);
  }
  return box;
}

Shape with_length(Shape shape, int axis, int64_t length) {
  shape.set(axis, length);
  return shape;
}

// The box, padded to the whole along every other axis.
Value band_of(const Box& box, int axis, const Shape& whole) {
  std::vector<int64_t> amounts;
  for (int i = 0; i < whole.rank(); ++i) {
    amounts.push_back(i == axis ? 0 : box.first[i]);
    amounts.push_back(i == axis ? 0 : whole[i] - box.first[i] - box.shape[i]);
  }
  Value elements = make_op("Reshape", {Access::value(box.elements), box.shape});
  if (std::ranges::max(amounts) == 0) return elements;
  return make_op("Pad", {elements, Tensor(amounts, {whole.rank(), 2})});
}

// The bands that have each range of the axis, in order.
using Bands = std::map<std::pair<int64_t, int64_t>, Operands>;

// As few concatenations as hold all the bands: each band goes to the first that has ended before it.
Operands concatenate(const Bands& bands, int axis, const TensorInfo& whole) {
  struct Row {
    Operands parts;
    int64_t end = 0;
  };
  const auto fill_up_to = [&](Row& row, int64_t end) {
    if (end == row.end) return;
    row.parts.emplace_back(make_op("Fill", {with_length(whole.shape, axis, end - row.end), Tensor(whole.dtype, {})}));
  };
  std::vector<Row> rows;
  for (const auto& [range, terms] : bands) {
    auto row = std::ranges::find_if(rows, [first = range.first](const Row& each) { return each.end <= first; });
    if (row == rows.end()) row = rows.emplace(rows.end());
    fill_up_to(*row, range.first);
    row->parts.push_back(terms.size() == 1 ? terms[0] : Operand(make_op("AddN", terms)));
    row->end = range.second;
  }
  Operands joined;
  for (Row& row : rows) {
    fill_up_to(row, whole.shape[axis]);
    row.parts.emplace_back(axis);
    joined.emplace_back(make_op("ConcatV2", row.parts));
  }
  return joined;
}

}  // namespace

Value sums_of_slices(const Node& node) {
  constexpr size_t kFewestSlices = 4;
  if (node.inputs.size() < kFewestSlices) return {};
  const TensorInfo& whole = node.outputs[0];
  std::vector<Box> boxes;
  Operands terms;
  for (const Output& term : node.inputs) {
    std::optional<Box> box = box_of(term);
    if (box && box->shape.num_elements() > 0 && box->shape != whole.shape) {
      boxes.push_back(*std::move(box));
    } else {
      terms.emplace_back(Access::value(term));
    }
  }
  if (boxes.size() < kFewestSlices) return {};

  int axis = 0;
  while (std::ranges::all_of(boxes, [&](const Box& box) { return box.shape[axis] == whole.shape[axis]; })) ++axis;
  Bands bands;
  for (const Box& box : boxes) {
    // Those that span this axis are left for the sum below, which is simplified in its turn.
    if (box.shape[axis] == whole.shape[axis]) {
      terms.emplace_back(band_of(box, axis, whole.shape));
    } else {
      bands[{box.first[axis], box.first[axis] + box.shape[axis]}].emplace_back(band_of(box, axis, whole.shape));
    }
  }
  for (Operand& joined : concatenate(bands, axis, whole)) terms.push_back(std::move(joined));
  // The padding would have been added to each element, which turns -0 into 0.
  return make_op("AddV2", {terms.size() == 1 ? terms[0] : Operand(make_op("AddN", terms)), Tensor(whole.dtype, {})});
}

}  // namespace engine::internal
