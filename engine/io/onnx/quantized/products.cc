// Quantized matrix products and convolutions.
#include "engine/io/onnx/nn/sliding.h"
#include "engine/io/onnx/quantized/families.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/ops/precision.h"
#include "engine/ops/quantized/blocks.h"
#include "engine/ops/quantized/integers.h"
#include "engine/quantization.h"

namespace engine::internal::onnx {
namespace {

Value scale_of(const NodeContext& node, int index) { return cast(parameter(node, index), float32); }

// A vector of the first operand's scales or zero points has one for each row.
Value by_row(const Value& parameter) { return parameter.shape().rank() == 1 ? expand_dims(parameter, 1) : parameter; }

// NumPy's matmul, which takes vectors too. `finish` sees the product of matrices.
Value multiply(Value a, Value b, const Value& a_zero, const Value& b_zero,
               const std::function<Value(const Value&)>& finish) {
  std::vector<int64_t> added;
  if (a.shape().rank() == 1) {
    a = expand_dims(a, 0);
    added.push_back(-2);
  }
  if (b.shape().rank() == 1) {
    b = expand_dims(b, 1);
    added.push_back(-1);
  }
  const Value product = finish(integer_matmul(a, b, by_row(a_zero), b_zero));
  return added.empty() ? product : squeeze(product, added);
}

// Integer sums as reals, after adding the input `bias`, which is in their units.
Value biased(const NodeContext& node, const Value& sums, int bias) {
  node.keep_constant(bias);
  return node.has_input(bias) ? cast(sums, float32) + cast(node.input(bias), float32) : cast(sums, float32);
}

// The scales are combined first, as ONNX says, which decides how ties fall.
Value rounded_for_output(const NodeContext& node, const Value& sums, const Value& scale, int first) {
  return linear_quantize(sums * (scale / scale_of(node, first)), scalar_like(sums, 1),
                         zero_point(node, first + 1, node.input(0).dtype()));
}

Outputs matmul_integer(NodeContext& node) {
  const Value a = node.input(0), b = node.input(1);
  return multiply(a, b, zero_point(node, 2, a.dtype()), zero_point(node, 3, b.dtype()), std::identity());
}

Outputs qlinear_matmul(NodeContext& node) {
  return multiply(node.input(0), node.input(3), parameter(node, 2), parameter(node, 5), [&](const Value& sums) {
    return rounded_for_output(node, cast(sums, float32), by_row(scale_of(node, 1)) * scale_of(node, 4), 6);
  });
}

// The second operand is input 1, and its scale, its zero point and the bias are the inputs given.
Value to_float(const NodeContext& node, const Value& a, const Value& a_scale, const Value& a_zero, int scale, int zero,
               int bias) {
  const Value b = node.input(1);
  return multiply(a, b, a_zero, zero_point(node, zero, b.dtype()), [&](const Value& sums) {
    const Value product = cast(sums, float32) * (by_row(a_scale) * scale_of(node, scale));
    return cast(node.has_input(bias) ? product + widened(node.input(bias)) : product, node.input(scale).dtype());
  });
}

Outputs dynamic_quantize_matmul(NodeContext& node) {
  const Values a = dynamic_quantize(widened(node.input(0)));
  return to_float(node, a[0], a[1], a[2], 2, 3, 4);
}

Outputs matmul_integer_to_float(NodeContext& node) {
  return to_float(node, node.input(0), scale_of(node, 2), zero_point(node, 4, node.input(0).dtype()), 3, 5, 6);
}

Outputs qgemm(NodeContext& node) {
  const auto operand = [&](int index, std::string_view transposes) {
    const Value matrix = fitted(node.input(index), Shape::unknown(2));
    return node.flag(transposes) ? transpose(matrix, {1, 0}) : matrix;
  };
  const Value a = operand(0, "transA"), b = operand(3, "transB");
  const Value sums =
      biased(node, integer_matmul(a, b, zero_point(node, 2, a.dtype()), zero_point(node, 5, b.dtype())), 6);
  const Value scale = node.real("alpha", 1) * scale_of(node, 1) * scale_of(node, 4);
  return node.has_input(7) ? rounded_for_output(node, sums, scale, 7) : sums * scale;
}

// [images, windows, taps, channels] of channels-last images, whose padding holds `zero`.
Value patches_of(Value images, const Value& zero, const Sliding& window, const Lengths& output) {
  const int axes = window.axes();
  const Lengths lengths = lengths_of(images, 0, axes + 2);
  bool is_pointwise = !window.has_padding();
  Length pixels = 1;
  Value table;  // [windows..., taps...]
  for (int axis = 0; axis < axes; ++axis) {
    is_pointwise = is_pointwise && window.kernel[axis].is(1) && window.strides[axis] == 1;
    Lengths own(size_t{2} * axes, 1);
    own[axis] = output[axis];
    own[axes + axis] = window.kernel[axis];
    const Value taps = reshape(window.taps(axis, lengths[axis + 1]) + window.before[axis], listed({own}));
    const Length padded = lengths[axis + 1] + (window.before[axis] + window.after[axis]);
    table = axis == 0 ? taps : table * padded + taps;
    pixels = pixels * padded;
  }
  if (window.has_padding()) images = pad(images, window.paddings(), {.constant_values = zero});
  images = reshape(images, {lengths[0], pixels, lengths.back()});
  if (is_pointwise) return expand_dims(images, 2);
  return gather(images, reshape(table, {product(output), product(window.kernel)}), {.axis = 1});
}

// The node's convolution, exactly, of channels-last images: int32 [images, spatial..., filters].
Value convolve_integers(const NodeContext& node, const Value& images, const Value& zero, const Value& weights,
                        const Value& weight_zero) {
  const int rank = images.shape().rank(), axes = rank - 2;
  const int64_t groups = node.integer("group", 1);
  const Shape& taps = weights.shape();
  require(zero.shape().rank() <= 0 || zero.shape().num_elements() < 0, "the input has one zero point, not {}",
          zero.shape());
  require(groups > 0 && (taps[0] < 0 || taps[0] % groups == 0), "{} output channels cannot be shared among {} groups",
          taps[0], groups);
  merge_dims(images.shape()[-1], multiply_dims(taps[1], groups),
             "the input's channels and those that the weights need");

  // A depthwise product would leave most lanes idle. Its few terms, each below 2^16, sum exactly in float32.
  constexpr int64_t kMostExactTerms = 256;
  const int64_t terms = sub_shape(taps, 1).num_elements();
  if (groups > 1 && taps[1] == 1 && terms >= 0 && terms <= kMostExactTerms && axes <= 2) {
    const Value one = constant(1.0F);
    const Value filter_zero = weight_zero.shape().rank() == 0 ? weight_zero : followed_by_ones(weight_zero, rank - 1);
    const Value sums = convolve_channels_first(node, to_channels_first(linear_dequantize(images, one, zero), rank),
                                               linear_dequantize(weights, one, filter_zero), {});
    return linear_quantize(to_channels_last(sums, rank), one, zeros(Shape(), int32));
  }

  Sliding window(node, lengths_of(weights, 2, rank));
  window.fit(images, 1);
  Lengths output;
  for (int axis = 0; axis < axes; ++axis) output.push_back(window.count(axis, length_of(images, axis + 1)));
  const Length batch = length_of(images, 0), rows = batch * product(output), area = product(window.kernel);
  const Length filters = length_of(weights, 0), width = filters / groups, channels = length_of(weights, 1);
  const Value patches =
      reshape(patches_of(images, reshape(zero, Shape()), window, output), {rows, area, groups, channels});
  const Value a = reshape(groups > 1 ? transpose(patches, {2, 0, 1, 3}) : patches, {groups, rows, area * channels});
  const Value b = reshape(transpose(reshape(weights, {groups, width, channels, area}), {0, 3, 2, 1}),
                          {groups, area * channels, width});
  const Value sums =
      integer_matmul(a, b, zero, weight_zero.shape().rank() == 0 ? weight_zero : reshape(weight_zero, {groups, 1, -1}));
  return reshape(groups > 1 ? transpose(sums, {1, 0, 2}) : sums, listed({{batch}, output, {filters}}));
}

// With what kernel_shape and the images tell of their shape.
Value weights_of(const NodeContext& node, int index) {
  const Integers kernel = node.integers("kernel_shape");
  const Value weights = fitted(node.input(index), kernel.empty() ? Shape::unknown(node.input(0).shape().rank())
                                                                 : concat_shapes({-1, -1}, kernel));
  if (!weights.shape().has_rank()) node.refuse("an input and weights of unknown rank");
  require_min_rank(weights.shape(), 3, "the weights");
  return weights;
}

Outputs conv_integer(NodeContext& node) {
  const Value weights = weights_of(node, 1);
  const int rank = weights.shape().rank();
  const Value images = to_channels_last(fitted(node.input(0), Shape::unknown(rank)), rank);
  return to_channels_first(convolve_integers(node, images, zero_point(node, 2, images.dtype()), weights,
                                             zero_point(node, 3, weights.dtype())),
                           rank);
}

Outputs qlinear_conv(NodeContext& node) {
  const Value weights = weights_of(node, 3);
  const int rank = weights.shape().rank();
  const bool is_last = node.flag("channels_last");
  const Value x = fitted(node.input(0), Shape::unknown(rank));
  const Value sums =
      convolve_integers(node, is_last ? x : to_channels_last(x, rank), parameter(node, 2), weights, parameter(node, 5));
  const Value y = rounded_for_output(node, biased(node, sums, 8), scale_of(node, 1) * scale_of(node, 4), 6);
  return is_last ? y : to_channels_first(y, rank);
}

// Where each column names its own block, as GPTQ's reordering leaves them. The whole matrix becomes floats.
Value multiply_by_groups(const Value& x, const QuantizedMatrix& matrix, const Value& groups) {
  const auto leading = [](const Value& bytes, int64_t bits, int64_t count) {
    return slice(unpack_codes(bytes, bits), {0, 0}, {-1, count});
  };
  const Shape& blocks = matrix.scales.shape();
  const auto by_column = [&](const Value& part) {
    return gather(cast(part, float32), slice(groups, {0}, {matrix.columns}), {.axis = 1});
  };
  const Value& given = matrix.zero_points;
  const Value zero = !given.has_value()       ? scalar_like(widened(x), 1 << (matrix.bits - 1))
                     : given.dtype() == uint8 ? by_column(leading(given, matrix.bits, blocks[1]))
                                              : by_column(given);
  const Value codes = cast(leading(reshape(matrix.codes, {blocks[0], -1}), matrix.bits, matrix.columns), float32);
  return einsum("...k,nk->...n", {widened(x), (codes - zero) * by_column(matrix.scales)});
}

Outputs matmul_nbits(NodeContext& node) {
  const int64_t rows = node.integer("N"), columns = node.integer("K"), size = node.integer("block_size");
  const int64_t bits = node.integer("bits", 4), accuracy = node.integer("accuracy_level", 0);
  if (bits != 2 && bits != 4 && bits != 8) node.refuse("{} bits", bits);
  if (node.integer("weight_prepacked", 0) != 0) node.refuse("weights that were prepacked for a GPU");
  require(rows > 0 && columns > 0 && size > 0 && size % 8 == 0,
          "N and K must be positive and block_size a multiple of 8, but they are {}, {} and {}", rows, columns, size);
  const int64_t blocks = (columns - 1) / size + 1;
  const auto part = [&](int index, const Shape& shape) {
    node.keep_constant(index);
    return node.input(index).shape() == shape ? node.input(index) : reshape(node.input(index), shape);
  };
  QuantizedMatrix matrix = {.codes = part(1, {rows, blocks, size / 8 * bits}),
                            .scales = part(2, {rows, blocks}),
                            .bits = static_cast<int>(bits),
                            .columns = columns};
  if (node.has_input(3))
    matrix.zero_points =
        part(3, {rows, node.input(3).dtype() == uint8 ? (multiply_dims(blocks, bits) + 7) / 8 : blocks});
  const Value x = node.input(0);
  // The lower levels allow 16-bit floats, and we are more exact than that.
  constexpr int64_t kInt8Accuracy = 4;
  const Value product = node.has_input(4)
                            ? multiply_by_groups(x, matrix, node.input(4))
                            : quantized_matmul(widened(x), matrix, {.round_activations = accuracy == kInt8Accuracy});
  return cast(node.has_input(5) ? product + widened(node.input(5)) : product, x.dtype());
}

}  // namespace

void register_quantized_product_converters(ConverterTable& table) {
  table.add("MatMulInteger", matmul_integer);
  table.add("QLinearMatMul", qlinear_matmul);
  table.add("ConvInteger", conv_integer);
  table.add("QLinearConv", qlinear_conv);
  table.add("com.microsoft", "QLinearConv", qlinear_conv);
  table.add("com.microsoft", "DynamicQuantizeMatMul", dynamic_quantize_matmul);
  table.add("com.microsoft", "MatMulIntegerToFloat", matmul_integer_to_float);
  table.add("com.microsoft", "QGemm", qgemm);
  table.add("com.microsoft", "MatMulNBits", matmul_nbits);
}

}  // namespace engine::internal::onnx
