// Ops on the order and the equality of elements: sorted search, histograms, and distinct slices.
#include <bit>

#include "engine/array.h"
#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/imported/register.h"

namespace engine::internal {
namespace {

void bound_shape(ShapeContext& context) {
  const Shape values = with_rank(context.input_shape(1), 2, "the values");
  const int64_t rows = with_rank(context.input_shape(0), 2, "the sorted rows")[0];
  context.set_output({merge_dims(rows, values[0], "the numbers of rows"), values[1]});
}

// A binary search of all the values at once, which settles one bit of each position at a time.
template <bool kUpper>
Values lower_bound(const LowerContext& context) {
  const int64_t length = context.input_shape(0)[1];
  Value passed = zeros(context.output_shape(), int64);
  for (auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(length)); step > 0; step /= 2) {
    const Value tried = passed + step, last = gather(context.input(0), minimum(tried, length) - 1, {.batch_dims = 1});
    const Value is_before = kUpper ? logical_not(context.input(1) < last) : last < context.input(1);
    passed = where(logical_and(tried <= length, is_before), tried, passed);
  }
  return {cast(passed, context.output_type())};
}

void histogram_shape(ShapeContext& context) {
  merge_shapes(context.input_shape(1), {2});
  with_rank(context.input_shape(2), 0, "nbins");
  require(context.integer(2).value_or(1) > 0, "nbins must be positive");
  const Tensor* range = context.constant(1);
  require(range == nullptr || range->to_vector<double>()[0] < range->to_vector<double>()[1], "the range is empty");
  context.set_output({context.integer(2).value_or(-1)});
}

Values lower_histogram(const LowerContext& context) {
  const int64_t bins = context.output_shape()[0];
  const std::vector<double> range = context.constant(1)->to_vector<double>();
  const Value place =
      (cast(context.input(0), float64) - range[0]) / ((range[1] - range[0]) / static_cast<double>(bins));
  const Value bin = cast(clip_by_value(place, 0, bins - 1), int32);
  return {unsorted_segment_sum(ones_like(bin, context.output_type()), bin, bins)};
}

void nth_shape(ShapeContext& context) {
  require_min_rank(context.input_shape(0), 1, "the input");
  with_rank(context.input_shape(1), 0, "n");
  context.set_output(sub_shape(context.input_shape(0), 0, -1));
}

Values lower_nth(const LowerContext& context) {
  const Value descending = top_k(context.input(0), dimension(context.input(0), -1)).values;
  return {
      gather(context.attr<bool>("reverse") ? descending : reverse(descending, {-1}), context.input(1), {.axis = -1})};
}

// Without an axis, the input is a vector.
std::optional<int> unique_axis(const NodeView& node) {
  const int64_t count = with_rank(node.input_shape(1), 1, "the axis")[0];
  require(count <= 1, "there can be one axis, not {}", count);
  const Shape& input = node.input_shape(0);
  if (count == 0) return with_rank(input, 1, "the input").rank() - 1;
  return input.has_rank() && node.integer(1) ? std::optional(wrap_axis(*node.integer(1), input.rank())) : std::nullopt;
}

void unique_shape(ShapeContext& context) {
  Shape kept = Shape::unknown(context.input_shape(0).rank());
  context.set_output(1, {-1});
  if (const std::optional<int> axis = unique_axis(context)) {
    kept = context.input_shape(0);
    context.set_output(1, {kept[*axis]});
    kept.set(*axis, -1);
  }
  context.set_output(0, kept);
  if (context.output_count() > 2) context.set_output(2, {-1});
}

// Slices are numbered in order of appearance. Each round numbers the pairs of neighbouring columns, until one is left.
Values lower_unique(const LowerContext& context) {
  const int axis = *unique_axis(context);
  const Shape& dims = context.input_shape(0);
  const int64_t count = dims[axis], before = sub_shape(dims, 0, axis).num_elements();
  const int64_t after = sub_shape(dims, axis + 1).num_elements();
  const auto number = [&](const Value& table) {
    return reshape(unique(reshape(table, {-1}), int64).second, {count, -1});
  };
  Value numbers = zeros({count}, int64);
  if (dims.num_elements() > 0) {
    numbers = number(transpose(reshape(context.input(0), {before, count, after}), {1, 0, 2}));
    for (int64_t width = before * after; width > 1; width = (width + 1) / 2) {
      const Values pairs = unstack(reshape(pad(numbers, {{0, 0}, {0, width % 2}}), {count, -1, 2}), 2);
      numbers = number(pairs[0] * dims.num_elements() + pairs[1]);
    }
    numbers = reshape(numbers, {count});
  }
  const Value distinct = maximum(reduce_max(numbers), -1) + 1, places = cast(numbers, context.output_type(1));
  const Value firsts = unsorted_segment_min(range(count, {}, {}, {.dtype = int64}), numbers, distinct);
  Values outputs = {gather(context.input(0), firsts, {.axis = axis}), places};
  if (context.output_count() > 2) outputs.push_back(unsorted_segment_sum(ones_like(places), numbers, distinct));
  return outputs;
}

}  // namespace

void register_rank_ops(OpRegistry& registry) {
  const auto add = [&](std::string signature, ShapeRule shape, Lowering lower) {
    registry.add({.signature = std::move(signature),
                  .shape = std::move(shape),
                  .gradient = no_gradient,
                  .lower = std::move(lower)});
  };
  const std::string search =
      "Bound<T: number, out_type: index = int32>(sorted_inputs: T, values: T) -> (output: out_type)";
  add("Lower" + search, bound_shape, lower_bound<false>);
  add("Upper" + search, bound_shape, lower_bound<true>);
  add("HistogramFixedWidth<T: number, dtype: index = int32>(values: T, const value_range: T, const nbins: int32) -> "
      "(out: dtype)",
      histogram_shape, lower_histogram);
  const std::string distinct =
      "V2<T: plain|string, Taxis: index, out_idx: index = int32>(x: T, const axis: Taxis) -> (y: T, idx: out_idx";
  add("Unique" + distinct + ")", unique_shape, lower_unique);
  add("UniqueWithCounts" + distinct + ", count: out_idx)", unique_shape, lower_unique);
  registry.add(differentiate_by_lowering({.signature = "NthElement<T: number>(input: T, n: int32) -> (values: T)",
                                          .attrs = {{"reverse", false}},
                                          .shape = nth_shape,
                                          .lower = lower_nth}));
}

}  // namespace engine::internal
