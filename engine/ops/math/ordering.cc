// Finding the largest and smallest elements: ArgMax, ArgMin and TopK.
#include "engine/ops/math/rules.h"
#include "engine/static_facts.h"

namespace engine {

using internal::axis_or_first;

Value argmax(const Operand& x, const Operand& axis, const ArgOptions& options) {
  return internal::make_op("ArgMax", {x, axis_or_first(axis)}, {{"output_type", options.output_type}}, options.name);
}

Value argmin(const Operand& x, const Operand& axis, const ArgOptions& options) {
  return internal::make_op("ArgMin", {x, axis_or_first(axis)}, {{"output_type", options.output_type}}, options.name);
}

TopK top_k(const Operand& x, const Operand& k, std::string_view name) {
  const Operation operation = internal::make_operation("TopKV2", {x, k}, {}, name);
  return {operation.output(0), operation.output(1)};
}

namespace internal {
namespace {

void require_indices_fit(int64_t length, DType index_type) {
  require(index_type == int64 || length <= INT32_MAX, "an axis of {} elements is too long for int32 indices", length);
}

void arg_shape(ShapeContext& context) {
  const Shape& input = context.input_shape(0);
  require_min_rank(input, 1, "the input");
  const std::optional<int64_t> given = context.integer(1);
  if (!input.has_rank()) return;
  if (!given) return context.set_output(Shape::unknown(input.rank() - 1));
  const int axis = wrap_axis(*given, input.rank());
  require(input[axis] != 0, "axis {} of the shape {} is empty, so there is no element to choose", *given, input);
  require_indices_fit(input[axis], context.output_type());
  context.set_output(concat_shapes(sub_shape(input, 0, axis), sub_shape(input, axis + 1)));
}

void top_k_shape(ShapeContext& context, std::optional<int64_t> k) {
  Shape shape = context.input_shape(0);
  require_min_rank(shape, 1, "the input");
  if (k) {
    require(*k >= 0, "k cannot be negative, but is {}", *k);
    require(shape[-1] < 0 || *k <= shape[-1], "k is {}, but the last axis has only {} elements", *k, shape[-1]);
  }
  require_indices_fit(shape[-1], context.output_type(1));
  shape.set(-1, k.value_or(-1));
  context.set_output(0, shape);
  context.set_output(1, shape);
}

// Each gradient goes back to its element's position in the flattened input.
Values top_k_gradient(const GradientContext& context) {
  const Value x = context.input(0), dims = shape(x), row_dims = reduced_shape(dims, {-1});
  const Value row_starts = reshape(range(reduce_prod(row_dims)), row_dims) * index(dims, {-1});
  return {reshape(unsorted_segment_sum(context.grad(0), row_starts + cast(context.output(1), int32), size(x)), dims)};
}

}  // namespace

void register_ordering_ops(OpRegistry& registry) {
  for (const char* name : {"ArgMax", "ArgMin"}) {
    registry.add({
        .signature = text("{}<T: plain, Tidx: index, output_type: index = int64>(input: T, const dimension: Tidx) -> "
                          "(output: output_type)",
                          name),
        .shape = arg_shape,
        .gradient = no_gradient,
    });
  }
  // With `sorted` false any order will do, the sorted one included.
  registry.add({
      .signature = "TopKV2<T: number, Tk: index, index_type: index = int32>(input: T, const k: Tk) -> (values: T, "
                   "indices: index_type)",
      .attrs = {{"sorted", true}},
      .shape = [](ShapeContext& context) { top_k_shape(context, context.integer(1)); },
      .gradient = top_k_gradient,
  });
  registry.add({
      .signature = "TopK<T: number>(input: T) -> (values: T, indices: int32)",
      .attrs = {{"k", Attr()}, {"sorted", true}},
      .shape = [](ShapeContext& context) { top_k_shape(context, context.attr<int64_t>("k")); },
      .gradient = top_k_gradient,
      .lower = [](const LowerContext& context) -> Values {
        const TopK best = top_k(context.input(), context.attr<int64_t>("k"));
        return {best.values, best.indices};
      },
      .lowers_any_shape = true,
  });
}

}  // namespace internal
}  // namespace engine
