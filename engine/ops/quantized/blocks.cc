// Matrices that are quantized in blocks: making them, reading them and multiplying by them.
#include "engine/ops/quantized/blocks.h"

#include <algorithm>
#include <cmath>

#include "engine/array.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/ops/coarse.h"
#include "engine/ops/composite.h"
#include "engine/ops/precision.h"
#include "engine/ops/quantized/register.h"
#include "engine/ops/support.h"
#include "engine/quantization.h"

namespace engine {
namespace internal {
namespace {

int64_t checked_bits(const NodeView& node) {
  const int64_t bits = node.attr<int64_t>("bits");
  require(bits == 2 || bits == 4 || bits == 8, "a code has 2, 4 or 8 bits, not {}", bits);
  return bits;
}

// The shape of the matrix whose parts are the inputs from `first` on. Its rows may have several axes.
Shape matrix_shape(const ShapeContext& context, int first) {
  const int64_t bits = checked_bits(context), columns = context.attr<int64_t>("columns");
  const Shape& codes = context.input_shape(first);
  require_min_rank(codes, 2, "the codes");
  require(sub_shape(codes, 0, -1).is_compatible_with(context.input_shape(first + 1)),
          "the codes {} need a scale for each block, but the scales are {}", codes, context.input_shape(first + 1));
  const Shape scales = merge_shapes(sub_shape(codes, 0, -1), context.input_shape(first + 1));
  const int64_t blocks = scales[-1], block_size = multiply_dims(codes[-1], 8 / bits);
  require(columns >= 0 && block_size != 0, "the columns must not be negative, nor the blocks empty");
  require(block_size < 0 || dims_agree(blocks, columns / block_size + (columns % block_size != 0)),
          "{} columns do not make {} blocks of {}", columns, blocks, block_size);
  require(context.input_count() <= first + 3, "there is at most one tensor of zero points");
  if (context.input_count() == first + 3) {
    const DType type = context.input_type(first + 2);
    require(type == uint8 || is_floating(type), "the zero points are uint8 or floats, not {}", type);
    Shape wanted = scales;
    if (type == uint8 && blocks >= 0) wanted.set(-1, (blocks * bits + 7) / 8);
    require(wanted.is_compatible_with(context.input_shape(first + 2)), "the zero points must be {}, but are {}", wanted,
            context.input_shape(first + 2));
  }
  return concat_shapes(sub_shape(scales, 0, -1), {columns});
}

void block_matmul_shape(ShapeContext& context) {
  const Shape matrix = with_rank(matrix_shape(context, 1), 2, "the matrix");
  Shape result = context.input_shape(0);
  require_min_rank(result, 1, "x");
  merge_dims(result[-1], context.attr<int64_t>("columns"), "the last dimension of x and the matrix's columns");
  result.set(-1, matrix[0]);
  context.set_output(result);
}

void block_quantize_shape(ShapeContext& context) {
  const int64_t bits = checked_bits(context), block_size = context.attr<int64_t>("block_size");
  require(block_size > 0 && block_size % 32 == 0, "the block size must be a positive multiple of 32, not {}",
          block_size);
  const Shape matrix = with_rank(context.input_shape(0), 2, "the matrix");
  const int64_t blocks = matrix[1] < 0 ? -1 : matrix[1] / block_size + (matrix[1] % block_size != 0);
  context.set_output(0, {matrix[0], blocks, block_size / 8 * bits});
  context.set_output(1, {matrix[0], blocks});
}

Value leading_dims(const Value& value, int dropped) { return index(shape(value, int64), {Slice{.stop = -dropped}}); }

Value last_dims(const Value& value, int count) { return index(shape(value, int64), {Slice{.start = -count}}); }

Value merge_last_axes(const Value& value) {
  return reshape(value, concat({leading_dims(value, 2), reduce_prod(last_dims(value, 2), 0, {.keepdims = true})}, 0));
}

Attrs layout_attrs(int64_t bits, int64_t columns) { return {{"bits", bits}, {"columns", columns}}; }

Values lower_block_dequantize(const LowerContext& context) {
  const int64_t bits = context.attr<int64_t>("bits");
  const Value scales = widened(context.input(1));
  Value zero_points = scalar_like(scales, 1 << (bits - 1));
  if (context.input_count() > 2) {
    zero_points = context.input(2);
    if (zero_points.dtype() == uint8)
      zero_points = index(unpack_codes(zero_points, bits), {ellipsis, Slice{.stop = index(shape(scales), {-1})}});
    zero_points = expand_dims(cast(zero_points, scales.dtype()), -1);
  }
  const Value codes = cast(unpack_codes(context.input(0), bits), scales.dtype());
  const Value rows = merge_last_axes((codes - zero_points) * expand_dims(scales, -1));
  const Slice columns = {.stop = static_cast<int32_t>(std::min<int64_t>(context.attr<int64_t>("columns"), INT32_MAX))};
  return {cast(index(rows, {ellipsis, columns}), context.output_type())};
}

Values lower_block_matmul(const LowerContext& context) {
  const Value x = widened(context.input(0));
  Values parts(context.inputs().begin() + 1, context.inputs().end());
  parts[1] = cast(parts[1], x.dtype());
  const Value matrix =
      make_op("BlockDequantize", parts, layout_attrs(context.attr<int64_t>("bits"), context.attr<int64_t>("columns")));
  const Value leading = leading_dims(x, 1);
  const Value rows = reshape(x, concat({reduce_prod(leading, 0, {.keepdims = true}), last_dims(x, 1)}, 0));
  const Value product = matmul(rows, matrix, {.transpose_b = true});
  return {cast(reshape(product, concat({leading, last_dims(product, 1)}, 0)), context.output_type())};
}

Values parts_of(const QuantizedMatrix& matrix) {
  Values parts = {matrix.codes, matrix.scales};
  if (matrix.zero_points.has_value()) parts.push_back(widened(matrix.zero_points));
  return parts;
}

Value dequantize_parts(Values parts, const QuantizedMatrix& matrix, std::string_view name) {
  parts[1] = cast(parts[1], float32);
  return make_op("BlockDequantize", parts, layout_attrs(matrix.bits, matrix.columns), name);
}

// float16 scales save a tenth of what a product reads. They serve if the largest is a normal number there: what the
// smaller ones then lose is less than its rounding.
Tensor narrowed(const Tensor& scales) {
  float largest = 0;
  for (const float scale : scales.values<float>()) {
    require(std::isfinite(scale), "the matrix to quantize holds NaN or an infinity");
    largest = std::max(largest, std::abs(scale));
  }
  return largest >= 0x1p-14F && largest <= 0x1p15F ? scales.cast(float16) : scales;
}

}  // namespace

BlockLayout::BlockLayout(const NodeView& node, int first)
    : bits(static_cast<int>(node.attr<int64_t>("bits"))),
      rows(sub_shape(node.input_shape(first), 0, -2).num_elements()),
      columns(node.attr<int64_t>("columns")),
      blocks(node.input_shape(first)[-2]),
      block_bytes(node.input_shape(first)[-1]),
      block_size(block_bytes * 8 / bits),
      scale_type(node.input_type(first + 1)),
      zero_point_type(node.input_count() > first + 2 ? node.input_type(first + 2) : DType::invalid) {}

Value unpack_codes(const Value& bytes, int64_t bits) {
  if (bits == 8) return bytes;
  std::vector<uint8_t> shifts;
  for (int64_t shift = 0; shift < 8; shift += bits) shifts.push_back(static_cast<uint8_t>(shift));
  return merge_last_axes(bitwise_and(right_shift(expand_dims(bytes, -1), shifts), (1 << bits) - 1));
}

void register_block_matrix_ops(OpRegistry& registry) {
  registry.add(
      coarse_op({.signature = "BlockDequantize<T: float>(codes: uint8, scales: T, zero_points: *Z) -> (matrix: T)",
                 .attrs = {{"bits", 4}, {"columns", Attr()}},
                 .shape = [](ShapeContext& context) { context.set_output(matrix_shape(context, 0)); },
                 .lower = lower_block_dequantize}));
  registry.add(coarse_op(
      {.signature = "BlockMatMul<T: float, S: float>(x: T, codes: uint8, scales: S, zero_points: *Z) -> (product: T)",
       .attrs = {{"bits", 4}, {"columns", Attr()}, {"round_activations", false}},
       .shape = block_matmul_shape,
       .lower = lower_block_matmul}));
  // Only `quantize` runs it, and at once, so it is in no graph.
  registry.add({.signature = "_BlockQuantize(matrix: float32) -> (codes: uint8, scales: float32)",
                .attrs = {{"bits", 4}, {"block_size", 32}},
                .shape = block_quantize_shape,
                .gradient = no_gradient});
}

}  // namespace internal

using namespace internal;

QuantizedMatrix quantize(const Tensor& matrix, const QuantizeOptions& options, std::source_location where) {
  note_call_site(where);
  require(is_floating(matrix.dtype()), "the matrix to quantize must hold floats, not {}", matrix.dtype());
  // Unlike constant(), this makes no copy.
  const auto hold = [](const Tensor& tensor, std::string_view name) {
    return make_op("Const", {}, {{"value", tensor}, {"dtype", tensor.dtype()}}, name);
  };
  Tensor codes, scales;
  {
    const Scope eagerly = enter({.eager = true});
    const Operation rounded = make_operation("_BlockQuantize", {hold(matrix.cast(float32), {})},
                                             {{"bits", options.bits}, {"block_size", options.block_size}});
    codes = Access::node(rounded).outputs[0].value;
    scales = narrowed(Access::node(rounded).outputs[1].value);
  }
  const Scope scope = name_scope(options.name.empty() ? "quantized" : options.name);
  return {.codes = hold(codes, "codes"),
          .scales = hold(scales, "scales"),
          .bits = options.bits,
          .columns = matrix.shape()[1]};
}

Value quantized_matmul(const Operand& x, const QuantizedMatrix& matrix, const QuantizedMatmulOptions& options) {
  const Value input = convert_to_tensor(x);
  const Composite composite(input, options.name, "quantized_matmul");
  Values inputs = parts_of(matrix);
  inputs.insert(inputs.begin(), widened(input));
  Attrs attrs = layout_attrs(matrix.bits, matrix.columns);
  attrs.emplace_back("round_activations", options.round_activations);
  return composite.result(make_op("BlockMatMul", inputs, std::move(attrs)), input.dtype());
}

Value dequantize(const QuantizedMatrix& matrix, std::string_view name, std::source_location where) {
  note_call_site(where);
  const Composite composite(matrix.codes, name, "dequantize");
  return dequantize_parts(parts_of(matrix), matrix, composite.result_name());
}

Value dequantize_rows(const QuantizedMatrix& matrix, const Operand& ids, std::string_view name) {
  const Composite composite(matrix.codes, name, "dequantize_rows");
  const Value rows = convert_to_tensor(ids);
  Values parts = parts_of(matrix);
  for (Value& part : parts) part = gather(part, rows);
  return dequantize_parts(std::move(parts), matrix, composite.result_name());
}

}  // namespace engine
