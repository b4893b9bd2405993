// Sorting numbers into bins and counting them, as Keras's preprocessing layers do.
#include <algorithm>

#include "engine/ops/math/rules.h"

namespace engine::internal {
namespace {

// DenseBincount counts each row of a matrix apart.
bool counts_by_row(const NodeView& node) {
  return node.node().type == "DenseBincount" && node.input_shape(0).rank() == 2;
}

void bincount_shape(ShapeContext& context) {
  const Shape &input = context.input_shape(0), &weights = context.input_shape(2);
  const std::optional<int64_t> size = context.integer(1);
  if (size) require(*size >= 0, "the number of bins cannot be negative, but is {}", *size);
  if (weights.num_elements() > 0) merge_shapes(input, weights);
  if (context.node().type == "DenseBincount") {
    require(input.rank() <= 2, "the input must be a vector or a matrix, but has shape {}", input);
    if (!input.has_rank()) return;
  }
  context.set_output(counts_by_row(context) ? Shape{input[0], size.value_or(-1)} : Shape{size.value_or(-1)});
}

// Each row gets a spare bin for the numbers that are too large. The scatter refuses negative ones.
Values lower_bincount(const LowerContext& context) {
  const bool binary = context.node().type == "DenseBincount" && context.attr<bool>("binary_output");
  const Shape& input = context.input_shape(0);
  const int64_t size = *context.integer(1), rows = counts_by_row(context) ? input[0] : 1;
  const int64_t length = counts_by_row(context) ? input[1] : input.num_elements();
  const Value bins = reshape(minimum(cast(context.input(0), int64), size), {rows, length});
  const Value row_numbers = broadcast_to(reshape(range(rows, {}, {}, {.dtype = int64}), {rows, 1}), {rows, length});
  const Value weights = binary || context.input_shape(2).num_elements() == 0
                            ? ones({rows, length}, context.output_type())
                            : reshape(context.input(2), {rows, length});
  const Value totals = scatter_nd(stack({row_numbers, bins}, -1), weights, std::vector{rows, add_dims(size, 1)});
  const Value counts = reshape(slice(totals, {0, 0}, {rows, size}), context.output_shape());
  return {binary ? minimum(counts, 1) : counts};
}

void bucketize_shape(ShapeContext& context) {
  require(std::ranges::is_sorted(context.attr<std::vector<float>>("boundaries")), "the boundaries must be sorted");
  same_shape(context);
}

// A number's bucket is the count of the boundaries that it is not below.
Values lower_bucketize(const LowerContext& context) {
  const Value x = is_integer(context.input_type(0)) ? cast(context.input(), float64) : widened(context.input());
  const Value boundaries = cast(context.attr<std::vector<float>>("boundaries"), x.dtype());
  return {reduce_sum(cast(logical_not(expand_dims(x, -1) < boundaries), int32), -1)};
}

}  // namespace

void register_bin_ops(OpRegistry& registry) {
  registry.add({
      .signature = "Bincount<T: number>(arr: int32, const size: int32, weights: T) -> (bins: T)",
      .shape = bincount_shape,
      .gradient = no_gradient,
      .lower = lower_bincount,
  });
  registry.add({
      .signature = "DenseBincount<T: number, Tidx: index>(input: Tidx, const size: Tidx, weights: T) -> (output: T)",
      .attrs = {{"binary_output", false}},
      .shape = bincount_shape,
      .gradient = no_gradient,
      .lower = lower_bincount,
  });
  registry.add({
      .signature = "Bucketize<T: number>(input: T) -> (output: int32)",
      .attrs = {{"boundaries", Attr()}},
      .shape = bucketize_shape,
      .gradient = no_gradient,
      .lower = lower_bucketize,
      .lowers_any_shape = true,
  });
}

}  // namespace engine::internal
