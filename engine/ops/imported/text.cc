// The ops with which Keras's text layers turn sentences into rows of words, or counts of them.
#include "engine/array.h"
#include "engine/math.h"
#include "engine/ops/imported/register.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

void refuse_unless(bool supported, const ShapeContext& context, std::string_view attr) {
  if (supported) return;
  fail(ErrorCode::unimplemented, "the attribute '{}' (= {}) is not supported", attr,
       to_string(*context.node().find_attr(attr)));
}

void lower_case_shape(ShapeContext& context) {
  refuse_unless(context.attr<std::string>("encoding").empty(), context, "encoding");
  same_shape(context);
}

void as_string_shape(ShapeContext& context) {
  for (const auto& [name, usual] : context.node().def->attrs)
    refuse_unless(*context.node().find_attr(name) == usual, context, name);
  same_shape(context);
}

void hash_shape(ShapeContext& context) {
  require(context.attr<int64_t>("num_buckets") > 0, "num_buckets must be positive");
  same_shape(context);
}

void split_shape(ShapeContext& context) {
  with_rank(context.input_shape(0), 1, "the strings");
  with_rank(context.input_shape(1), 0, "the separator");
  context.set_output(0, {-1, 2});
  context.set_output(1, {-1});
  context.set_output(2, {2});
}

void padded_rows_shape(ShapeContext& context) {
  using Names = std::vector<std::string>;
  const auto& kinds = context.attr<Names>("row_partition_types");
  refuse_unless(kinds == Names{"ROW_SPLITS"} || kinds == Names{"FIRST_DIM_SIZE", "VALUE_ROWIDS"}, context,
                "row_partition_types");
  require(context.input_count() == 3 + std::ssize(kinds), "there must be one tensor for each of row_partition_types");
  require(context.input_shape(0).rank() < 1 || dims_agree(context.input_shape(0).num_elements(), 2),
          "the shape must have 2 sizes");
  with_rank(context.input_shape(1), 1, "the values");
  with_rank(context.input_shape(2), 0, "the default value");
  const std::vector<int64_t> sizes = context.integers(0).value_or(std::vector<int64_t>());
  context.set_output(sizes.size() == 2 ? Shape{std::max<int64_t>(sizes[0], -1), std::max<int64_t>(sizes[1], -1)}
                                       : Shape::unknown(2));
}

void word_count_shape(ShapeContext& context) {
  const int64_t splits = with_rank(context.input_shape(0), 1, "the row splits")[0];
  const Shape values = with_rank(context.input_shape(1), 1, "the values");
  const std::optional<int64_t> bins = context.integer(2);
  require(splits != 0 && bins.value_or(0) >= 0, "the row splits cannot be empty, nor the size negative");
  if (context.input_shape(3).num_elements() > 0) merge_shapes(values, context.input_shape(3));
  context.set_output({splits < 0 ? -1 : splits - 1, bins.value_or(-1)});
}

Values lower_word_count(const LowerContext& context) {
  const int64_t count = context.input_shape(1)[0], rows = context.output_shape()[0], bins = context.output_shape()[1];
  const bool is_binary = context.attr<bool>("binary_output");
  const Value row_ends = slice(context.input(0), {1}, {rows});
  const Value row = slice(cumsum(unsorted_segment_sum(ones_like(row_ends), row_ends, count + 1), 0), {0}, {count});
  const bool has_weights = !is_binary && context.input_shape(3).num_elements() > 0;
  // Values that are too large go to a spare bin. The scatter refuses negative ones.
  const Value totals = scatter_nd(stack({row, minimum(cast(context.input(1), int64), bins)}, 1),
                                  has_weights ? context.input(3) : ones({count}, context.output_type()),
                                  std::vector{rows, add_dims(bins, 1)});
  const Value counts = slice(totals, {0, 0}, {rows, bins});
  return {is_binary ? minimum(counts, 1) : counts};
}

}  // namespace

void register_text_ops(OpRegistry& registry) {
  const auto add = [&](const char* signature, Attrs attrs, ShapeRule shape) {
    registry.add(
        {.signature = signature, .attrs = std::move(attrs), .shape = std::move(shape), .gradient = no_gradient});
  };
  add("StringLower(input: string) -> (output: string)", {{"encoding", ""}}, lower_case_shape);
  add("AsString<T: index>(input: T) -> (output: string)",
      {{"precision", -1}, {"scientific", false}, {"shortest", false}, {"width", -1}, {"fill", ""}}, as_string_shape);
  add("StringToHashBucketFast(input: string) -> (output: int64)", {{"num_buckets", Attr()}}, hash_shape);
  add("StringSplitV2(input: string, sep: string) -> (indices: int64, values: string, shape: int64)", {{"maxsplit", -1}},
      split_shape);
  add("StringSplit(input: string, delimiter: string) -> (indices: int64, values: string, shape: int64)",
      {{"skip_empty", true}}, split_shape);
  add("RaggedTensorToTensor<T: plain|string, Tindex: index, Tshape: index>(shape: Tshape, values: T, "
      "default_value: T, row_partition_tensors: num_row_partition_tensors*Tindex) -> (result: T)",
      {{"row_partition_types", Attr()}}, padded_rows_shape);
  registry.add({.signature = "RaggedBincount<T: number, Tidx: index>(splits: int64, values: Tidx, const size: Tidx, "
                             "weights: T) -> (output: T)",
                .attrs = {{"binary_output", false}},
                .shape = word_count_shape,
                .gradient = no_gradient,
                .lower = lower_word_count});
}

}  // namespace engine::internal
