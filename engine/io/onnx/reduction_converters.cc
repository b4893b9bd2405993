// Reductions, running sums, and the ops that order elements.
#include <limits>

#include "engine/control_flow.h"
#include "engine/io/onnx/families.h"
#include "engine/ops/precision.h"

namespace engine::internal::onnx {
namespace {

using namespace forms;

// No axes mean all of them, unless an attribute says none. Ours are left out for all.
Operand reduced_axes(NodeContext& node) {
  const bool empty_means_none = node.flag("noop_with_empty_axes");
  Operand if_empty = empty_means_none ? Operand(Integers()) : Operand();
  if (!node.has_input(1)) {
    const Integers axes = node.integers("axes");
    return axes.empty() ? if_empty : Operand(axes);
  }
  const Value axes = node.input(1);
  const int64_t count = axes.shape().num_elements();
  if (count == 0) return if_empty;
  if (count > 0 || empty_means_none) return axes;
  return concat({axes, range(where(equal(size(axes), 0), rank_of(node.input(0)), 0))}, 0);
}

using Reduce = Value (*)(const Operand&, const Operand&, const ReduceOptions&);

// With `needs_floats`, integers are reduced as float64.
Converter reduction(Reduce reduce, bool needs_floats = false) {
  return [=](NodeContext& node) {
    const Value x = node.input(0);
    const Value input = needs_floats && !is_floating(x.dtype()) ? cast(x, float64) : x;
    return cast(reduce(input, reduced_axes(node), {.keepdims = node.flag("keepdims", true)}), x.dtype());
  };
}

Converter extreme(Reduce of_numbers, Reduce of_booleans) {
  return
      [=](NodeContext& node) { return reduction(node.input(0).dtype() == boolean ? of_booleans : of_numbers)(node); };
}

Value sum_of_magnitudes(const Operand& x, const Operand& axes, const ReduceOptions& options) {
  const Value input = convert_to_tensor(x);
  return reduce_sum(input.dtype() == uint32 || input.dtype() == uint64 ? input : engine::abs(input), axes, options);
}

Value sum_of_squares(const Operand& x, const Operand& axes, const ReduceOptions& options) {
  return reduce_sum(square(widened(convert_to_tensor(x))), axes, options);
}

Value euclidean_norm(const Operand& x, const Operand& axes, const ReduceOptions& options) {
  return make_op("EuclideanNorm", {x, axes.has_value() ? axes : range(rank(x))}, {{"keep_dims", options.keepdims}});
}

Value log_of_sum(const Operand& x, const Operand& axes, const ReduceOptions& options) {
  return engine::log(reduce_sum(widened(convert_to_tensor(x)), axes, options));
}

Outputs position_of_extreme(NodeContext& node) {
  const Value x = node.input(0);
  const int64_t axis = node.integer("axis", 0);
  const bool takes_last = node.flag("select_last_index");
  Value position = make_op(node.op(), {takes_last ? reverse(x, Integers{axis}) : x, axis});
  if (takes_last) position = length_of(x, axis) - 1 - position;
  return node.flag("keepdims", true) ? expand_dims(position, axis) : position;
}

// The `k` largest or smallest along the last axis, with int64 positions. Ties keep their order.
TopK best(const Value& x, const Operand& k, bool largest) {
  const Operation top = make_operation("TopKV2", {largest ? x : in_reverse_order(x), k}, {{"index_type", int64}});
  return {largest ? top.output(0) : in_reverse_order(top.output(0)), top.output(1)};
}

Outputs top(NodeContext& node) {
  const int64_t axis = node.integer("axis", -1);
  node.flag("sorted", true);  // Any order will do if it is false.
  const Operand k = node.opset() < 10 ? Operand(node.integer("k")) : Operand(as_scalar(node.input(1)));
  const TopK found = best(move_axis(node.input(0), axis, -1), k, node.flag("largest", true));
  return {move_axis(found.values, -1, axis), move_axis(found.indices, -1, axis)};
}

Value ascending_order(const Value& keys) { return best(keys, length_of(keys, 0), /*largest=*/false).indices; }

// Stable sorts by each column, from the last to the first.
Value lexicographic_order(const Value& rows) {
  const auto sort_by_column = [&](const Values& state) -> Values {
    const Value column = state[0] - 1;
    return {column, gather(state[1], ascending_order(gather(gather(rows, column, {.axis = 1}), state[1])))};
  };
  return while_loop([](const Values& state) { return state[0] > 0; }, sort_by_column,
                    {length_of(rows, 1), range(length_of(rows, 0))})[1];
}

Outputs distinct(NodeContext& node) {
  const int64_t axis = node.integer("axis", 0);
  const Value x = node.has_attr("axis") ? node.input(0) : reshape(node.input(0), {-1});
  const Operation found = make_operation("UniqueWithCountsV2", {x, Integers{axis}}, {{"out_idx", int64}});
  Value inverse = found.output(1), counts = found.output(2);
  const Value count = size(counts, int64);
  Value first = unsorted_segment_min(range(size(inverse, int64)), inverse, count);
  if (node.flag("sorted", true)) {
    if (x.dtype() == DType::string) node.refuse("the sorting of strings");
    const Value slices = gather(move_axis(x, axis, 0), first);
    const Value width = reduce_prod(index(shape(slices, int64), {Slice{1}}));
    const Value order =
        x.shape().rank() == 1 ? ascending_order(slices) : lexicographic_order(reshape(slices, {count, width}));
    first = gather(first, order);
    counts = gather(counts, order);
    inverse = gather(invert_permutation(order), inverse);
  }
  return {gather(x, first, {.axis = axis}), first, inverse, counts};
}

Converter running(Value (*accumulate)(const Operand&, const Operand&, const CumulativeOptions&)) {
  return [=](NodeContext& node) {
    return accumulate(node.input(0), as_scalar(node.input(1)),
                      {node.flag("exclusive"), node.flag("reverse"), own_name()});
  };
}

// Hillis and Steele's scan. One shift for the whole axis would underflow on the prefixes before a large element.
Outputs running_log_sum_exp(NodeContext& node) {
  const int64_t axis = node.integer("axis", 0);
  const Value x = widened(move_axis(node.input(0), axis, -1)), length = length_of(x, -1), places = range(length);
  const auto join = [&](const Values& state) -> Values {
    const Value earlier = roll(state[1], state[0], -1);
    const Value masked = where(places >= state[0], earlier, -std::numeric_limits<double>::infinity());
    return {state[0] * 2, reduce_logsumexp(stack({state[1], masked}), 0)};
  };
  const Values last = while_loop([&](const Values& state) { return state[0] < length; }, join, {Tensor(int64_t{1}), x});
  return cast(move_axis(last[1], -1, axis), node.input(0).dtype());
}

}  // namespace

void register_reduction_converters(ConverterTable& table) {
  table.add("ReduceSum", reduction(reduce_sum));
  table.add("ReduceMean", reduction(reduce_mean));
  table.add("ReduceProd", reduction(reduce_prod));
  table.add("ReduceMax", extreme(reduce_max, reduce_any));
  table.add("ReduceMin", extreme(reduce_min, reduce_all));
  table.add("ReduceL1", reduction(sum_of_magnitudes));
  table.add("ReduceSumSquare", reduction(sum_of_squares));
  table.add("ReduceL2", reduction(euclidean_norm, /*needs_floats=*/true));
  table.add("ReduceLogSum", reduction(log_of_sum, /*needs_floats=*/true));
  table.add("ReduceLogSumExp", reduction(reduce_logsumexp, /*needs_floats=*/true));
  table.add("ArgMax", position_of_extreme);
  table.add("ArgMin", position_of_extreme);
  table.add("TopK", top);
  table.add("Unique", distinct);
  table.add("CumSum", running(cumsum));
  table.add("CumProd", running(cumprod));
  table.add("LogCumSumExp", running_log_sum_exp);
}

}  // namespace engine::internal::onnx
