// Running sums and products, and evenly spaced numbers.
#include "engine/ops/math/rules.h"

namespace engine {
namespace {

Value accumulate(std::string_view op, const Operand& x, const Operand& axis, const CumulativeOptions& options) {
  return internal::make_op(op, {x, internal::axis_or_first(axis)},
                           {{"exclusive", options.exclusive}, {"reverse", options.reverse}}, options.name);
}

}  // namespace

Value cumsum(const Operand& x, const Operand& axis, const CumulativeOptions& options) {
  return accumulate("Cumsum", x, axis, options);
}

Value cumprod(const Operand& x, const Operand& axis, const CumulativeOptions& options) {
  return accumulate("Cumprod", x, axis, options);
}

Value linspace(const Operand& start, const Operand& stop, const Operand& num, std::string_view name) {
  return internal::make_op("LinSpace", {start, stop, num}, {}, name);
}

namespace internal {
namespace {

void cumulative_shape(ShapeContext& context) {
  const Shape& input = context.input_shape(0);
  require_min_rank(input, 1, "the input");
  const std::optional<int64_t> axis = context.integer(1);
  if (axis && input.has_rank()) wrap_axis(*axis, input.rank());
  context.set_output(input);
}

CumulativeOptions options_of(const NodeView& node) {
  return {.exclusive = node.attr<bool>("exclusive"), .reverse = node.attr<bool>("reverse")};
}

// For each element, the sum of `terms` over the results that the element is part of.
Value sum_over_results(const GradientContext& context, const Value& terms) {
  CumulativeOptions backward = options_of(context);
  backward.reverse = !backward.reverse;
  return cumsum(terms, context.input(1), backward);
}

Values cumsum_gradient(const GradientContext& context) { return {sum_over_results(context, context.grad())}; }

// An element's slope is each result that holds it, divided by it. For a zero, the results are computed again with 1 in
// its place. That is done for the first two zeros of a line: from the third on, two zero factors are left, so both the
// gradient and its own derivative vanish.
Values cumprod_gradient(const GradientContext& context) {
  const Value x = context.input(0), axis = context.input(1), grad = context.grad();
  const CumulativeOptions options = options_of(context);
  const Value is_zero = equal(x, 0);
  const Value zeros_so_far = cumsum(cast(is_zero, int32), axis, {.reverse = options.reverse});
  Value result = sum_over_results(context, grad * context.output()) / where(is_zero, 1, x);
  for (const int nth : {1, 2}) {
    const Value is_nth = logical_and(is_zero, equal(zeros_so_far, nth));
    result = where(is_nth, sum_over_results(context, grad * cumprod(where(is_nth, 1, x), axis, options)), result);
  }
  return {result};
}

void linspace_shape(ShapeContext& context) {
  with_rank(context.input_shape(0), 0, "start");
  with_rank(context.input_shape(1), 0, "stop");
  with_rank(context.input_shape(2), 0, "num");
  const std::optional<int64_t> count = context.integer(2);
  if (count) require(*count > 0, "num must be positive, but is {}", *count);
  context.set_output({count.value_or(-1)});
}

Values lower_linspace(const LowerContext& context) {
  const Value &start = context.input(0), &stop = context.input(1), &count = context.input(2);
  const Value positions = range(count), steps = maximum(count - 1, 1);
  const Value step = (stop - start) / cast(steps, start.dtype());
  // Rounding must not move the last number off `stop`.
  return {where(equal(positions, steps), stop, start + step * cast(positions, start.dtype()))};
}

OpDef cumulative_op(std::string_view name, GradientRule gradient) {
  return {
      .signature = text("{}<T: number, Tidx: index>(x: T, const axis: Tidx) -> (out: T)", name),
      .attrs = {{"exclusive", false}, {"reverse", false}},
      .shape = cumulative_shape,
      .gradient = std::move(gradient),
  };
}

}  // namespace

void register_cumulative_ops(OpRegistry& registry) {
  registry.add(cumulative_op("Cumsum", cumsum_gradient));
  registry.add(computed_in_float32(cumulative_op("Cumprod", cumprod_gradient)));
  registry.add(computed_in_float32(differentiate_by_lowering({
      .signature = "LinSpace<T: float, Tidx: index>(start: T, stop: T, const num: Tidx) -> (output: T)",
      .shape = linspace_shape,
      .lower = lower_linspace,
  })));
}

}  // namespace internal
}  // namespace engine
