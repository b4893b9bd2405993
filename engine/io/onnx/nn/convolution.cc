// Convolutions: plain, transposed, deformable, and causal with a state.
#include <algorithm>

#include "engine/io/onnx/nn/families.h"
#include "engine/io/onnx/nn/interpolation.h"
#include "engine/io/onnx/nn/sliding.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/nn.h"
#include "engine/ops/nn/attributes.h"
#include "engine/ops/precision.h"

namespace engine::internal::onnx {
namespace {

// The weights, with what kernel_shape and the images tell of their shape.
Value shaped_weights(const NodeContext& node, const Value& images, const Value& weights) {
  const Integers kernel = node.integers("kernel_shape");
  Shape shape = kernel.empty() ? Shape::unknown(images.shape().rank()) : concat_shapes({-1, -1}, kernel);
  require(shape.is_compatible_with(weights.shape()), "the weights have the shape {}, but {} is needed", weights.shape(),
          shape);
  shape = merge_shapes(shape, weights.shape());
  if (!shape.has_rank()) node.refuse("an input and weights of unknown rank");
  require(shape.rank() >= 3, "the weights need two axes of channels and a kernel, but have the shape {}", shape);
  if (shape.rank() > 5) node.refuse("more than three spatial axes");
  return fitted(weights, shape);
}

int64_t group_count(const NodeContext& node, std::string_view name = "group") {
  const int64_t groups = node.integer(name, 1);
  require(groups > 0, "{} must be positive, but is {}", name, groups);
  return groups;
}

// Channels-last images. Our ops count the groups from the channels, so those must be what the file says.
Value with_channels(const Value& images, int rank, int64_t channels) {
  const Value last = to_channels_last(images, rank);
  require(dims_agree(last.shape()[-1], channels), "the input has {} channels, but the weights and the groups need {}",
          last.shape()[-1], channels);
  Shape shape = Shape::unknown(rank);
  shape.set(-1, channels);
  return fitted(last, shape);
}

// [a, b, kernel...] as [kernel..., b, a]. A kernel of one axis gets a height of one.
Value as_filter(const Value& weights) {
  Integers order = axes_between(2, weights.shape().rank());
  order.insert(order.end(), {1, 0});
  const Value filter = transpose(weights, order);
  return order.size() == 3 ? expand_dims(filter, 0) : filter;
}

// Options for the filter of `as_filter`, without padding.
nn::ConvOptions options_of(const Sliding& window) {
  nn::ConvOptions options = {.strides = window.strides, .dilations = window.dilations};
  if (window.axes() == 1) {
    options.strides.insert(options.strides.begin(), 1);
    options.dilations.insert(options.dilations.begin(), 1);
  }
  return options;
}

void set_explicit_paddings(const Sliding& window, nn::ConvOptions& options) {
  if (!window.has_padding()) return;
  if (window.axes() == 1) options.explicit_paddings.push_back({0, 0});
  for (int axis = 0; axis < window.axes(); ++axis) {
    options.explicit_paddings.push_back({window.before[axis].number(), window.after[axis].number()});
  }
}

Value finish(const Value& images, const Value& bias) {
  return to_channels_first(bias.has_value() ? nn::bias_add(images, bias) : images, images.shape().rank());
}

// Of channels-last images.
Value correlate(Value images, const Value& weights, int64_t groups, Sliding window) {
  nn::ConvOptions options = options_of(window);
  if (window.auto_pad == "SAME_UPPER") {
    options.padding = nn::Padding::same;
  } else if (window.fit(images, 1); window.has_known_padding()) {
    set_explicit_paddings(window, options);
  } else {
    images = pad(images, window.paddings());
  }
  const Value filter = as_filter(weights);
  if (window.axes() == 3) return nn::conv3d(images, filter, options);
  if (window.axes() == 1) images = expand_dims(images, 1);
  const Shape& taps = filter.shape();
  if (groups > 1 && taps[2] == 1 && taps.is_fully_defined() && is_floating(filter.dtype())) {
    require(taps[3] % groups == 0, "{} output channels cannot be shared among {} groups", taps[3], groups);
    images = nn::depthwise_conv2d(images, reshape(filter, {taps[0], taps[1], groups, taps[3] / groups}), options);
  } else {
    images = nn::conv2d(images, filter, options);
  }
  return window.axes() == 1 ? squeeze(images, {1}) : images;
}

// Channels-last images of the spatial `lengths`, of which a convolution would make images like `images`.
Value spread_out(const Value& images, const Value& weights, int64_t groups, Lengths lengths,
                 const nn::ConvOptions& options) {
  const bool is_line = lengths.size() == 1;
  if (is_line) lengths.insert(lengths.begin(), 1);
  const Operand sizes = listed({{length_of(images, 0)}, lengths, {length_of(weights, 1) * groups}});
  if (lengths.size() == 3) {
    const auto by_axis = [](const Integers& list) { return sizes_by_axis(list, 3, nn::DataFormat::channels_last, ""); };
    return make_op(
        "Conv3DBackpropInputV2", {sizes, as_filter(weights), images},
        {{"strides", by_axis(options.strides)}, {"dilations", by_axis(options.dilations)}, {"padding", "VALID"}});
  }
  const Value spread =
      nn::conv2d_transpose(is_line ? expand_dims(images, 1) : images, as_filter(weights), sizes, options);
  return is_line ? squeeze(spread, {1}) : spread;
}

Outputs conv_transpose(NodeContext& node) {
  const Value weights = shaped_weights(node, node.input(0), node.input(1));
  const int rank = weights.shape().rank(), axes = rank - 2;
  const int64_t groups = group_count(node);
  require(weights.shape()[0] < 0 || weights.shape()[0] % groups == 0,
          "{} input channels cannot be shared among {} groups", weights.shape()[0], groups);
  const Value images = with_channels(node.input(0), rank, weights.shape()[0]);
  Sliding window(node, lengths_of(weights, 2, rank));
  const Integers extra = sizes_attr(node, "output_padding", axes, 0);
  Integers wanted = node.integers("output_shape");
  // Early exporters listed the batch and the channels too.
  if (std::ssize(wanted) == rank) wanted.erase(wanted.begin(), wanted.begin() + 2);
  require(wanted.empty() || (std::ssize(wanted) == axes && std::ranges::min(wanted) > 0),
          "output_shape must have {} positive elements, but is {}", axes, list_text(wanted));

  Lengths whole, kept, front, back;
  bool crops_itself = axes < 3;
  for (int axis = 0; axis < axes; ++axis) {
    whole.push_back((length_of(images, axis + 1) - 1) * window.strides[axis] + window.extent(axis));
    if (!wanted.empty()) {
      window.share_padding(axis, whole[axis] + extra[axis] - wanted[axis]);
    } else if (window.pads_to_same()) {
      window.share_padding(axis, window.extent(axis) + extra[axis] - window.strides[axis]);
    }
    front.push_back(0 - window.before[axis]);
    back.push_back(extra[axis] - window.after[axis]);
    kept.push_back(wanted.empty() ? whole[axis] + (front[axis] + back[axis]) : wanted[axis]);
    require(!kept[axis].is_known() || kept[axis].number() > 0, "the pads leave nothing of spatial axis {}", axis);
    crops_itself = crops_itself && window.after[axis].number() >= 0 && extra[axis] < window.strides[axis];
  }
  nn::ConvOptions options = options_of(window);
  if (crops_itself) set_explicit_paddings(window, options);
  const Value spread = spread_out(images, weights, groups, crops_itself ? kept : whole, options);
  if (crops_itself) return finish(spread, node.optional_input(2));
  return finish(pad_or_crop(spread, 1, front, back), node.optional_input(2));
}

// Samples the patches, and multiplies each group of them by its weights.
Outputs deform_conv(NodeContext& node) {
  const Value weights = widened(shaped_weights(node, node.input(0), node.input(1)));
  const int rank = weights.shape().rank(), axes = rank - 2;
  const int64_t groups = group_count(node), offset_groups = group_count(node, "offset_group");
  const Value x = fitted(widened(node.input(0)), Shape::unknown(rank));
  const Sliding window(node, lengths_of(weights, 2, rank));
  const Lengths input = lengths_of(x, 2, rank);
  Lengths output;
  for (int axis = 0; axis < axes; ++axis) output.push_back(window.count(axis, input[axis]));
  const Length batch = length_of(x, 0), count = batch * offset_groups, channels = length_of(x, 1) / offset_groups;

  // Samples are [image, kernel..., output...].
  const Operand sample_shape = listed({{count}, window.kernel, output});
  const Values offsets =
      unstack(reshape(widened(node.input(2)), listed({{count}, window.kernel, {axes}, output})), axes + 1);
  std::vector<AxisTaps> taps;
  for (int axis = 0; axis < axes; ++axis) {
    Lengths own(size_t{2} * axes, 1);
    own[axis] = window.kernel[axis];
    own[axes + axis] = output[axis];
    const Value regular = reshape(transpose(window.taps(axis, input[axis])), listed({own}));
    taps.push_back(without_outside(linear_taps(offsets[axis] + cast(regular, x.dtype())), input[axis]));
  }
  const Value images = to_channels_last(reshape(x, listed({{count, channels}, input})), rank);
  Value patches = reduce_sum(weighted_pixels(images, followed_by_ones(positions(count), 2 * axes), taps), -2);
  if (node.has_input(4)) patches = patches * expand_dims(reshape(widened(node.input(4)), sample_shape), -1);

  const Length depth = length_of(weights, 1) * product(window.kernel), filters = length_of(weights, 0);
  const Value columns = reshape(to_channels_first(patches, 2 * axes + 2), {batch, groups, depth, product(output)});
  Value y =
      reshape(matmul(reshape(weights, {groups, filters / groups, depth}), columns), listed({{batch, filters}, output}));
  if (node.has_input(3)) y = y + followed_by_ones(widened(node.input(3)), axes);
  return cast(y, node.input(0).dtype());
}

Outputs causal_conv_with_state(NodeContext& node) {
  const Value x = fitted(node.input(0), Shape::unknown(3)), weights = fitted(node.input(1), {x.shape()[1], 1, -1});
  const int64_t dilation = node.integer("dilation", 1);
  const Length history = (length_of(weights, 2) - 1) * dilation;
  const Value whole = node.has_input(3) ? concat({node.input(3), x}, 2) : pad_or_crop(x, 2, {history}, {0});
  // An empty chunk leaves too little for a window, so it gets a sample that is cut off again.
  const Length filler = 1 - smaller(length_of(x, 2), 1);
  const Value images = expand_dims(pad_or_crop(to_channels_last(whole, 3), 1, {0}, {filler}), 1);
  const Value sums = squeeze(nn::conv2d(images, as_filter(weights), {.dilations = {1, dilation}}), {1});
  const Value y = finish(pad_or_crop(sums, 1, {0}, {0 - filler}), node.optional_input(2));
  return {node.choice("activation", {"none", "silu", "swish"}) == "none" ? y : nn::silu(y),
          slice(whole, {0, 0, length_of(x, 2)}, {-1, -1, history})};
}

}  // namespace

Value convolve_channels_first(const NodeContext& node, const Value& images, const Value& weights, const Value& bias) {
  const Value shaped = shaped_weights(node, images, weights);
  const int rank = shaped.shape().rank();
  const int64_t groups = group_count(node);
  return finish(correlate(with_channels(images, rank, multiply_dims(shaped.shape()[1], groups)), shaped, groups,
                          Sliding(node, lengths_of(shaped, 2, rank))),
                bias);
}

void register_convolution_converters(ConverterTable& table) {
  table.add("Conv", [](NodeContext& node) -> Outputs {
    return convolve_channels_first(node, node.input(0), node.input(1), node.optional_input(2));
  });
  table.add("ConvTranspose", conv_transpose);
  table.add("DeformConv", deform_conv);
  table.add("CausalConvWithState", causal_conv_with_state);
}

}  // namespace engine::internal::onnx
