// Slice and Pad, whose lists name only some of the axes.
#include <algorithm>
#include <numeric>

#include "engine/core/shape_math.h"
#include "engine/io/onnx/families.h"

namespace engine::internal::onnx {
namespace {

using namespace forms;

// A list of integers that was an attribute in early opsets.
struct List {
  List(NodeContext& node, int input, const char* attribute) {
    if (node.has_input(input)) {
      known = node.known_integers(input);
      if (!known) computed = cast(node.input(input), int64);
    } else if (node.has_attr(attribute)) {
      known = node.integers(attribute);
    }
  }

  bool is_given() const { return known || computed.has_value(); }
  Value value() const { return known ? constant(*known) : computed; }
  int64_t size() const { return known ? std::ssize(*known) : computed.shape().num_elements(); }

  std::optional<Integers> known;
  Value computed;
};

// The listed axes, or else the first `count`, without negative ones. Empty if that needs a run.
std::optional<Integers> known_axes(const List& axes, int64_t count, int rank) {
  if (axes.computed.has_value() || (!axes.known && (count < 0 || count > Shape::kMaxRank))) return std::nullopt;
  Integers listed = axes.known ? *axes.known : Integers(count);
  if (!axes.known) std::iota(listed.begin(), listed.end(), 0);
  require(count < 0 || count == std::ssize(listed), "there are {} axes for {} entries", listed.size(), count);
  for (int64_t& axis : listed) {
    if (axis < 0 && rank < 0) return std::nullopt;
    axis = wrap_axis(axis, rank < 0 ? Shape::kMaxRank : rank);
  }
  for (const int64_t axis : listed) require(std::ranges::count(listed, axis) == 1, "axis {} is listed twice", axis);
  return listed;
}

// `list` with each entry at its axis, and `filler` at the others of the first `count`.
Operand spread(const List& list, const Integers& axes, int64_t count, int64_t filler) {
  require(!list.is_given() || dims_agree(list.size(), std::ssize(axes)), "its lists differ in length");
  Integers entries(count, list.computed.has_value() ? std::ssize(axes) : filler);
  for (int64_t i = 0; i < std::ssize(axes) && list.is_given(); ++i)
    entries[axes[i]] = list.known ? (*list.known)[i] : i;
  if (!list.computed.has_value()) return entries;
  if (count == std::ssize(axes) && std::ranges::is_sorted(axes)) return list.computed;
  return gather(concat({list.computed, Integers{filler}}, 0), entries);
}

// The same over all the axes of `x`, when only a run tells which are listed.
Value spread(const Value& list, const List& axes, const Value& x, int64_t filler) {
  const Value count = rank_of(x), places = axes.is_given() ? from_end(axes.value(), count) : range(size(list, int64));
  return tensor_scatter_nd_update(fill({count}, Tensor(filler)), expand_dims(places, 1), list);
}

Outputs slice_of(NodeContext& node) {
  const Value x = node.input(0);
  const List starts(node, 1, "starts"), ends(node, 2, "ends"), listed(node, 3, "axes"), steps(node, 4, "");
  require(starts.is_given() && ends.is_given(), "the starts or the ends are missing");
  // Going backwards, ONNX moves a start that lies before the axis onto its first element, and we leave it outside.
  const auto all_at_least = [](const List& list, int64_t low) {
    return list.known && std::ranges::all_of(*list.known, [&](int64_t entry) { return entry >= low; });
  };
  const bool starts_agree = !steps.is_given() || all_at_least(steps, 0) || all_at_least(starts, -1);
  const std::optional<Integers> axes = known_axes(listed, starts.size(), x.shape().rank());
  if (!axes) {
    const Value begin = maximum(spread(starts.value(), listed, x, 0), -shape(x, int64));
    const Value strides = steps.is_given() ? spread(steps.value(), listed, x, 1) : ones_like(begin);
    return strided_slice(x, begin, spread(ends.value(), listed, x, INT64_MAX), strides);
  }
  if (axes->empty()) return x;
  const int64_t count = std::ranges::max(*axes) + 1;
  int64_t whole = (int64_t{1} << count) - 1;
  for (const int64_t axis : *axes) whole &= ~(int64_t{1} << axis);
  Operand begin = spread(starts, *axes, count, 0);
  if (!starts_agree) begin = maximum(begin, -index(shape(x, int64), {Slice{0, count}}));
  return strided_slice(x, begin, spread(ends, *axes, count, 0), spread(steps, *axes, count, 1),
                       {.begin_mask = whole, .end_mask = whole, .name = own_name()});
}

// Takes off what negative amounts say. `amounts` has a row of two for each axis.
Value crop(const Value& x, const Value& amounts) {
  const Value cuts = maximum(-amounts, 0);
  return slice(x, index(cuts, {Slice{}, 0}), shape(x, int64) - reduce_sum(cuts, 1));
}

// Pads one axis by reading positions outside it from inside, which serves for any amount.
Value extend_axis(const Value& x, int64_t axis, const Value& amounts, std::string_view mode) {
  const Value length = length_of(x, axis),
              places = range(-index(amounts, {axis, 0}), length + index(amounts, {axis, 1}));
  if (mode == "edge") return gather(x, minimum(maximum(places, 0), length - 1), {.axis = axis});
  if (mode == "wrap") return gather(x, floormod(places, maximum(length, 1)), {.axis = axis});
  const Value period = maximum(2 * length - 2, 1), phase = floormod(places, period);
  return gather(x, minimum(phase, period - phase), {.axis = axis});
}

// The amounts before and after each axis, side by side; empty if they need a run.
std::optional<Integers> known_amounts(const List& pads, const List& listed, int rank) {
  if (!pads.known || (listed.is_given() && rank < 0)) return std::nullopt;
  const int64_t count = pads.size() / 2;
  require(pads.size() % 2 == 0, "there must be two amounts for each axis, but there are {}", pads.size());
  const std::optional<Integers> axes = known_axes(listed, count, rank);
  if (!axes) return std::nullopt;
  Integers amounts(2 * (listed.is_given() ? rank : count));
  for (int64_t i = 0; i < 2 * count; ++i) amounts[2 * (*axes)[i % count] + i / count] = (*pads.known)[i];
  return amounts;
}

Outputs padded(NodeContext& node) {
  Value x = node.input(0);
  const std::string mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const List pads(node, 1, "pads"), listed(node, 3, "");
  require(pads.is_given(), "the pads are missing");
  node.keep_constant(2);
  Operand filler = node.has_input(2) ? Operand(as_scalar(node.input(2))) : Operand();
  if (const float number = node.real("value", 0); number != 0) filler = number;

  const std::optional<Integers> known = known_amounts(pads, listed, x.shape().rank());
  Value amounts;
  if (known) {
    amounts = constant(Tensor(*known, {std::ssize(*known) / 2, 2}));
  } else {
    const Values halves = split(pads.value(), 2);
    amounts = stack({spread(halves[0], listed, x, 0), spread(halves[1], listed, x, 0)}, 1);
  }
  const bool crops = !known || std::ranges::any_of(*known, [](int64_t amount) { return amount < 0; });
  const Value added = crops ? maximum(amounts, 0) : amounts;
  if (mode == "constant") {
    // Padding comes first, so that a crop may reach into it.
    x = pad(x, added, {.constant_values = filler});
    return crops ? crop(x, amounts) : x;
  }
  if (crops) x = crop(x, amounts);
  bool mirrors = known && mode == "reflect";
  for (int64_t i = 0; mirrors && i < std::ssize(*known); ++i)
    mirrors = x.shape()[i / 2] < 0 || (*known)[i] < x.shape()[i / 2];
  if (mirrors) return pad(x, added, {.mode = PadMode::reflect});
  for (int64_t axis = 0, count = known ? std::ssize(*known) / 2 : node.rank(0); axis < count; ++axis) {
    if (!known || (*known)[2 * axis] > 0 || (*known)[2 * axis + 1] > 0) x = extend_axis(x, axis, added, mode);
  }
  return x;
}

}  // namespace

void register_slice_converters(ConverterTable& table) {
  table.add("Slice", slice_of);
  table.add("Pad", padded);
}

}  // namespace engine::internal::onnx
