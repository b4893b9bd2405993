// Reductions over any set of axes, and the statistics that are built from them.
#include <algorithm>
#include <limits>
#include <numeric>

#include "engine/graph/operand_types.h"
#include "engine/ops/math/rules.h"
#include "engine/static_facts.h"

namespace engine {
namespace {

using internal::Composite;
using internal::make_op;

Value reduce(std::string_view op, const Operand& x, const Operand& axis, const ReduceOptions& options) {
  const Attrs attrs = {{"keep_dims", options.keepdims}};
  if (axis.has_value()) return make_op(op, {x, axis}, attrs, options.name);
  const Value input = convert_to_tensor(x);
  if (input.shape().has_rank()) {
    std::vector<int32_t> all(input.shape().rank());
    std::iota(all.begin(), all.end(), 0);
    return make_op(op, {input, all}, attrs, options.name);
  }
  const Composite composite(input, options.name, op);
  if (options.keepdims) return make_op(op, {input, range(rank(input))}, attrs, composite.result_name());
  // This way the result is known to be a scalar.
  return make_op(op, {reshape(input, {-1}), 0}, attrs, composite.result_name());
}

// In float32 at least.
Value floats_for_variance(const Value& x) {
  internal::at_call_site([&] {
    internal::require(is_floating(x.dtype()), "a variance needs floats, not {}; cast() converts", x.dtype());
  });
  return internal::widened(x);
}

// It is exactly 0 for equal numbers, since a second pass takes the rounding error out of their mean.
Value variance_of(const Value& input, const Operand& axis, bool keepdims) {
  const Value x = floats_for_variance(input), rough_mean = reduce_mean(x, axis, {.keepdims = true});
  const Value mean = rough_mean + stop_gradient(reduce_mean(x - rough_mean, axis, {.keepdims = true}));
  return reduce_mean(squared_difference(x, mean), axis, {.keepdims = keepdims});
}

}  // namespace

Value reduce_sum(const Operand& x, const Operand& axis, const ReduceOptions& options) {
  return reduce("Sum", x, axis, options);
}
Value reduce_mean(const Operand& x, const Operand& axis, const ReduceOptions& options) {
  return reduce("Mean", x, axis, options);
}
Value reduce_prod(const Operand& x, const Operand& axis, const ReduceOptions& options) {
  return reduce("Prod", x, axis, options);
}
Value reduce_max(const Operand& x, const Operand& axis, const ReduceOptions& options) {
  return reduce("Max", x, axis, options);
}
Value reduce_min(const Operand& x, const Operand& axis, const ReduceOptions& options) {
  return reduce("Min", x, axis, options);
}
Value reduce_all(const Operand& x, const Operand& axis, const ReduceOptions& options) {
  return reduce("All", x, axis, options);
}
Value reduce_any(const Operand& x, const Operand& axis, const ReduceOptions& options) {
  return reduce("Any", x, axis, options);
}

Value reduce_logsumexp(const Operand& x, const Operand& axis, const ReduceOptions& options) {
  const Value input = convert_to_tensor(x);
  const Composite composite(input, options.name, "reduce_logsumexp");
  const Value wide = internal::widened(input), largest = reduce_max(wide, axis, {.keepdims = true});
  const Value shift = stop_gradient(where(is_finite(largest), largest, 0));
  const Value sum = reduce_sum(exp(wide - shift), axis, {.keepdims = options.keepdims});
  // Where every element is masked with -inf, the gradient is 0.
  const Value is_zero = equal(sum, 0);
  const Value logarithm = where(is_zero, -std::numeric_limits<double>::infinity(), log(where(is_zero, 1, sum)));
  return composite.result(logarithm + (options.keepdims ? shift : reduce_sum(shift, axis)), input.dtype());
}

Value reduce_variance(const Operand& x, const Operand& axis, const ReduceOptions& options) {
  const Value input = convert_to_tensor(x);
  const Composite composite(input, options.name, "reduce_variance");
  return composite.result(variance_of(input, axis, options.keepdims), input.dtype());
}

Value reduce_std(const Operand& x, const Operand& axis, const ReduceOptions& options) {
  const Value input = convert_to_tensor(x);
  const Composite composite(input, options.name, "reduce_std");
  return composite.result(internal::root_of(variance_of(input, axis, options.keepdims)), input.dtype());
}

Moments moments(const Operand& x, const Operand& axis, const ReduceOptions& options) {
  const Value input = convert_to_tensor(x);
  const Composite composite(input, options.name, "moments");
  const Value wide = floats_for_variance(input), mean = reduce_mean(wide, axis, {.keepdims = true, .name = "mean"});
  const Value variance = reduce_mean(squared_difference(wide, mean), axis, {options.keepdims, "variance"});
  const std::vector<Value> both = composite.results(
      {cast(options.keepdims ? mean : reduce_sum(mean, axis), input.dtype()), cast(variance, input.dtype())});
  return {both[0], both[1]};
}

namespace internal {
namespace {

// The reduced axes, sorted and not negative, if they and the input's rank are known.
std::optional<std::vector<int64_t>> static_axes(const NodeView& node) {
  std::optional<std::vector<int64_t>> axes = node.integers(1);
  const int rank = node.input_shape(0).rank();
  if (!axes || rank < 0) return std::nullopt;
  for (int64_t& axis : *axes) axis = wrap_axis(axis, rank);
  std::sort(axes->begin(), axes->end());
  const auto twice = std::adjacent_find(axes->begin(), axes->end());
  if (twice != axes->end()) fail("axis {} is listed twice", *twice);
  return axes;
}

void reduction_shape(ShapeContext& context) {
  const Shape& input = context.input_shape(0);
  const bool keep_dims = context.attr<bool>("keep_dims");
  require(context.input_shape(1).rank() <= 1, "the axes must be an integer or a list, but have shape {}",
          context.input_shape(1));
  const int64_t count = context.input_shape(1).num_elements();
  if (const std::optional<std::vector<int64_t>> axes = static_axes(context)) {
    Shape shape;
    for (int axis = 0; axis < input.rank(); ++axis) {
      const bool reduced = std::binary_search(axes->begin(), axes->end(), axis);
      if (keep_dims || !reduced) shape.push_back(reduced ? 1 : input[axis]);
    }
    context.set_output(shape);
  } else if (keep_dims) {
    context.set_output(Shape::unknown(input.rank()));
  } else if (count >= 0 && input.has_rank()) {
    context.set_output(Shape::unknown(input.rank() - count));
  }
}

// `reduced`, which has the shape of the result, in a shape that broadcasts against the input.
Value aligned(const GradientContext& context, Value reduced) {
  if (context.attr<bool>("keep_dims") || context.output_shape().rank() == 0) return reduced;
  const std::optional<std::vector<int64_t>> axes = static_axes(context);
  if (!axes) return reshape(reduced, reduced_shape(shape(context.input(0)), context.input(1)));
  for (const int64_t axis : *axes) reduced = expand_dims(reduced, axis);
  return reduced;
}

Value spread(const GradientContext& context, const Value& reduced) {
  return broadcast_to(aligned(context, reduced), shape(context.input(0)));
}

Values sum_gradient(const GradientContext& context) { return {spread(context, context.grad())}; }

// How many elements each result stands for, but at least 1.
Value reduced_count(const GradientContext& context, DType dtype) {
  if (const std::optional<std::vector<int64_t>> axes = static_axes(context)) {
    int64_t count = 1;
    for (const int64_t axis : *axes) count = multiply_dims(count, context.input_shape(0)[axis]);
    if (count >= 0) return convert_to_tensor(std::max<int64_t>(count, 1), dtype);
  }
  const Value count = floordiv(size(context.input(0), int64), maximum(size(context.output(), int64), 1));
  return cast(maximum(count, 1), dtype);
}

Values mean_gradient(const GradientContext& context) {
  return {spread(context, context.grad() / reduced_count(context, context.output_type()))};
}

// Tied elements share the gradient equally.
Values extreme_gradient(const GradientContext& context) {
  const Value x = context.input(0);
  const Value chosen = cast(equal(x, aligned(context, context.output())), x.dtype());
  const Value ties = reduce_sum(chosen, context.input(1), {.keepdims = true});
  return {chosen * (aligned(context, context.grad()) / ties)};
}

// For each element, the product of the others along `axis`. There is no division, so zeros need no care.
Value product_of_others(const Value& x, int64_t axis) {
  return cumprod(x, axis, {.exclusive = true}) * cumprod(x, axis, {.exclusive = true, .reverse = true});
}

Values prod_gradient(const GradientContext& context) {
  const Value x = context.input(0), grad = aligned(context, context.grad());
  const std::optional<std::vector<int64_t>> known_axes = static_axes(context);
  if (known_axes && known_axes->size() == 1) return {grad * product_of_others(x, known_axes->front())};

  // The reduced axes are moved to the front and made one.
  const Value axes = cast_axis(x, context.input(1)), others = setdiff1d(range(rank(x)), axes).first;
  const Value order = reshape(concat({axes, others}, 0), {rank(x)}), moved = transpose(x, order);
  const Value matrix = reshape(moved, {reduce_prod(gather(shape(x), axes)), reduce_prod(gather(shape(x), others))});
  const Value products = transpose(reshape(product_of_others(matrix, 0), shape(moved)), invert_permutation(order));
  return {grad * reshape(products, shape(x))};
}

Values lower_euclidean_norm(const LowerContext& context) {
  const ReduceOptions options = {.keepdims = context.attr<bool>("keep_dims")};
  return {root_of(reduce_sum(square(context.input(0)), context.input(1), options))};
}

OpDef reduction_op(std::string_view name, std::string_view types, GradientRule gradient) {
  return {
      .signature = text("{}<T: {}, Tidx: index>(input: T, const reduction_indices: Tidx) -> (output: T)", name, types),
      .attrs = {{"keep_dims", false}},
      .shape = reduction_shape,
      .gradient = std::move(gradient),
  };
}

}  // namespace

void register_reduction_ops(OpRegistry& registry) {
  registry.add(reduction_op("Sum", "number", sum_gradient));
  registry.add(computed_in_float32(reduction_op("Mean", "number", mean_gradient)));
  registry.add(computed_in_float32(reduction_op("Prod", "number", prod_gradient)));
  registry.add(computed_in_float32(reduction_op("Max", "number", extreme_gradient)));
  registry.add(computed_in_float32(reduction_op("Min", "number", extreme_gradient)));
  for (const char* name : {"All", "Any"}) {
    OpDef def = reduction_op(name, "bool", no_gradient);
    def.signature = text("{}<Tidx: index>(input: bool, const reduction_indices: Tidx) -> (output: bool)", name);
    registry.add(std::move(def));
  }
  OpDef norm = reduction_op("EuclideanNorm", "float", nullptr);
  norm.lower = lower_euclidean_norm;
  registry.add(computed_in_float32(differentiate_by_lowering(std::move(norm))));
}

}  // namespace internal
}  // namespace engine
