// Slices, plain and strided.
#include "engine/ops/array/slices.h"

#include <algorithm>

#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/array/families.h"

namespace engine::internal {
namespace {

constexpr const char* kMasks[] = {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"};
constexpr int kMostEntries = 32;  // The masks have no more bits in TensorFlow.

// One item of a subscript. The numbers may be kUnknownInt.
struct Entry {
  int64_t begin, end, stride;
  bool from_start, to_end, is_ellipsis, is_new_axis, is_position;
};

// Inputs 1 to `count`, which are equally long; empty if that length is unknown.
std::vector<Integers> bound_lists(const NodeView& view, int count) {
  std::vector<std::optional<Integers>> lists;
  int64_t length = -1;
  for (int i = 1; i <= count; ++i) {
    with_rank(view.input_shape(i), 1, "each list of bounds");
    length = merge_dims(length, view.input_shape(i)[0], "the lengths of the lists of bounds");
    require(length <= kMostEntries, "a slice can have at most {} entries, but has {}", kMostEntries, length);
    lists.push_back(listed_integers(view, i, "each list of bounds"));
  }
  std::vector<Integers> bounds;
  for (int i = 0; i < count && length >= 0; ++i) bounds.push_back(lists[i].value_or(Integers(length, kUnknownInt)));
  return bounds;
}

std::vector<Entry> entries_of(const NodeView& view, const std::vector<Integers>& bounds) {
  std::vector<Entry> entries;
  for (size_t i = 0; i < bounds[0].size(); ++i) {
    const auto bit = [&](int mask) { return (view.attr<int64_t>(kMasks[mask]) >> i & 1) != 0; };
    entries.push_back({bounds[0][i], bounds[1][i], bounds[2][i], bit(0), bit(1), bit(2), bit(3) && !bit(2), bit(4)});
  }
  return entries;
}

SlicedAxis select_position(const Entry& entry, int64_t length, size_t axis) {
  require(entry.stride == kUnknownInt || entry.stride > 0, "a single position needs a positive stride");
  if (entry.begin == kUnknownInt || length < 0) return {.count = 1};
  require(entry.begin >= -length && entry.begin < length, "index {} is out of range for axis {}, of length {}",
          entry.begin, axis, length);
  return {entry.begin < 0 ? entry.begin + length : entry.begin, 1, 1};
}

SlicedAxis select_range(const Entry& entry, int64_t length) {
  const bool known = (entry.from_start || entry.begin != kUnknownInt) && (entry.to_end || entry.end != kUnknownInt);
  if (!known || entry.stride == kUnknownInt || length < 0) return {};
  // Going backwards, the place before the first element is -1.
  const bool forward = entry.stride > 0;
  const int64_t low = forward ? 0 : -1;
  const int64_t high = forward ? length : length - 1;
  const auto place = [&](int64_t bound) { return std::clamp(bound < 0 ? bound + length : bound, low, high); };
  const int64_t first = entry.from_start ? (forward ? low : high) : place(entry.begin);
  const int64_t last = entry.to_end ? (forward ? high : low) : place(entry.end);
  const int64_t distance = forward ? last - first : first - last;
  if (distance <= 0) return {.count = 0};
  const int64_t count = (distance - 1) / std::abs(entry.stride) + 1;
  return {first, count == 1 ? 1 : entry.stride, count};
}

// Another op of the StridedSlice family, with the bounds and masks of this one.
Value with_same_bounds(const GradientContext& context, const char* op, const Value& first, const Value& last = {}) {
  Operands inputs = {first, context.input(1), context.input(2), context.input(3)};
  if (last.has_value()) inputs.emplace_back(last);
  return make_op(op, inputs, slice_masks(context));
}

Values slice_gradient(const GradientContext& context) {
  const Value before = context.input(1);
  const Value after = shape(context.input(), before.dtype()) - shape(context.output(), before.dtype()) - before;
  return {pad(context.grad(), stack({before, after}, 1))};
}

Values strided_slice_gradient(const GradientContext& context) {
  return {with_same_bounds(context, "StridedSliceGrad", shape(context.input(), context.input_type(1)), context.grad())};
}

void strided_slice_grad_rule(ShapeContext& context) {
  const Shape whole = context.listed_shape(0);
  const Shape part = select_strided_slice(context, whole).shape;
  require(part.is_compatible_with(context.input_shape(4)), "the gradient has shape {}, but the slice has shape {}",
          context.input_shape(4), part);
  context.set_output(whole);
}

Values strided_slice_grad_gradient(const GradientContext& context) {
  return {{}, {}, {}, {}, with_same_bounds(context, "StridedSlice", context.grad())};
}

}  // namespace

Selection select_slice(const NodeView& view) {
  const std::vector<Integers> bounds = bound_lists(view, 2);
  if (bounds.empty()) return {.shape = Shape::unknown(view.input_shape(0).rank())};
  const Shape whole = with_rank(view.input_shape(0), static_cast<int>(bounds[0].size()), "for these bounds the input");
  Selection selection{.shape = {}};
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const int64_t length = whole[axis];
    const bool placed = bounds[0][axis] != kUnknownInt;
    const int64_t first = placed ? bounds[0][axis] : 0;
    const int64_t size = bounds[1][axis];
    int64_t count = size == kUnknownInt ? -1 : size;
    require(first >= 0 && count >= -1, "a slice cannot begin at {} and have size {}", first, count);
    require(length < 0 || (first <= length && count <= length - first),
            "a slice of size {} from {} does not fit in axis {} of {}", count, first, axis, whole);
    if (size == -1 && placed && length >= 0) count = length - first;
    selection.axes.push_back({first, 1, count});
    selection.shape.push_back(count);
  }
  return selection;
}

Selection select_strided_slice(const NodeView& view, const Shape& whole) {
  const std::vector<Integers> bounds = bound_lists(view, 3);
  if (bounds.empty()) return {};
  const std::vector<Entry> entries = entries_of(view, bounds);
  const auto ellipses = std::ranges::count_if(entries, &Entry::is_ellipsis);
  require(ellipses <= 1, "a slice can have only one ellipsis");
  if (!whole.has_rank()) return {};
  const auto indexed = std::ssize(entries) - ellipses - std::ranges::count_if(entries, &Entry::is_new_axis);
  require(indexed <= whole.rank(), "{} indices are too many for the shape {}", indexed, whole);

  Selection selection{.shape = {}};
  const auto take_whole_axes = [&] {
    for (int64_t i = indexed; i < whole.rank(); ++i) {
      selection.axes.push_back({.count = whole[std::ssize(selection.axes)]});
      selection.shape.push_back(selection.axes.back().count);
    }
  };
  for (const Entry& entry : entries) {
    if (entry.is_ellipsis) {
      take_whole_axes();
    } else if (entry.is_new_axis) {
      selection.shape.push_back(1);
    } else {
      require(entry.stride != 0, "a stride cannot be 0");
      const int64_t length = whole[std::ssize(selection.axes)];
      selection.axes.push_back(entry.is_position ? select_position(entry, length, selection.axes.size())
                                                 : select_range(entry, length));
      if (!entry.is_position) selection.shape.push_back(selection.axes.back().count);
    }
  }
  if (ellipses == 0) take_whole_axes();
  return selection;
}

Attrs default_slice_masks() {
  Attrs masks;
  for (const char* mask : kMasks) masks.emplace_back(mask, 0);
  return masks;
}

Attrs slice_masks(const NodeView& view) {
  Attrs masks = default_slice_masks();
  for (auto& [name, mask] : masks) mask = view.attr<int64_t>(name);
  return masks;
}

void register_slice_ops(OpRegistry& registry) {
  registry.add(
      {.signature = "Slice<T: any, Index: index>(input: T, const begin: Index, const size: Index) -> (output: T)",
       .shape = [](ShapeContext& context) { context.set_output(select_slice(context).shape); },
       .gradient = slice_gradient,
       .moves_elements = true});
  registry.add({.signature = "StridedSlice<T: any, Index: index>"
                             "(input: T, const begin: Index, const end: Index, const strides: Index) -> (output: T)",
                .attrs = default_slice_masks(),
                .shape =
                    [](ShapeContext& context) {
                      context.set_output(select_strided_slice(context, context.input_shape(0)).shape);
                    },
                .gradient = strided_slice_gradient,
                .moves_elements = true});
  registry.add({.signature = "StridedSliceGrad<T: any, Index: index>(const shape: Index, const begin: Index, "
                             "const end: Index, const strides: Index, dy: T) -> (output: T)",
                .attrs = default_slice_masks(),
                .shape = strided_slice_grad_rule,
                .gradient = strided_slice_grad_gradient,
                .moves_elements = true});
}

}  // namespace engine::internal

namespace engine {

using namespace internal;

Value slice(const Operand& input, const Operand& begin, const Operand& size, std::string_view name) {
  return make_op("Slice", {input, begin, size}, {}, name);
}

Value strided_slice(const Operand& input, const Operand& begin, const Operand& end, const Operand& strides,
                    const StridedSliceOptions& options) {
  const Value whole = convert_to_tensor(input);
  const Scope scope = scope_of(whole);
  Operands inputs = {whole, begin, end, strides};
  if (!strides.has_value()) {
    const Values bounds = convert_together({begin, end});
    inputs = {whole, bounds[0], bounds[1], ones(shape(bounds[0]), bounds[0].dtype())};
  }
  return make_op("StridedSlice", inputs,
                 {{"begin_mask", options.begin_mask},
                  {"end_mask", options.end_mask},
                  {"ellipsis_mask", options.ellipsis_mask},
                  {"new_axis_mask", options.new_axis_mask},
                  {"shrink_axis_mask", options.shrink_axis_mask}},
                 options.name);
}

Value index(const Operand& input, const std::vector<Subscript>& subscripts, std::string_view name) {
  check_call(subscripts.size() <= kMostEntries, "a subscript can have at most {} items", kMostEntries);
  if (subscripts.empty()) return identity(input, name);
  StridedSliceOptions options{.name = std::string(name)};
  std::vector<Operand> begin, end, strides;
  for (const Subscript& subscript : subscripts) {
    const int64_t bit = int64_t{1} << begin.size();
    const auto& [start, stop, step] = subscript.bounds();
    begin.push_back(start.has_value() ? start : 0);
    end.push_back(stop.has_value() ? stop : 0);  // The end of a single position is never read.
    strides.push_back(step.has_value() ? step : 1);
    switch (subscript.kind()) {
      case Subscript::Kind::position: options.shrink_axis_mask |= bit; break;
      case Subscript::Kind::new_axis: options.new_axis_mask |= bit; break;
      case Subscript::Kind::ellipsis: options.ellipsis_mask |= bit; break;
      case Subscript::Kind::slice:
        options.begin_mask |= start.has_value() ? 0 : bit;
        options.end_mask |= stop.has_value() ? 0 : bit;
    }
  }
  return strided_slice(input, begin, end, strides, options);
}

}  // namespace engine
