// The batching rules of convolutions, pools, losses and the other ops that have a batch axis already.
#include <algorithm>

#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/autodiff/batching.h"

namespace engine::internal {
namespace {

using Changes = std::vector<std::pair<int, Value>>;

bool is_channels_first(const NodeView& view) {
  const Attr* format = view.node().find_attr("data_format");
  return format != nullptr && format->as<std::string>().starts_with("NC");
}

// A list of `rank` sizes, with room for all the examples along one axis.
Value widened_sizes(const BatchContext& context, int input, int rank, int axis) {
  Values factors(rank, constant(1));
  factors[axis] = context.count();
  return context.input(input) * cast(stack(factors), context.input_type(input));
}

// The examples join the op's own batch, in the inputs `data`. The input `sizes`, if any, is the shape of the result.
Values in_own_batch(const BatchContext& context, const std::vector<int>& data, int sizes = -1) {
  if (!context.only(data)) return {};
  Changes changed;
  for (const int i : data) changed.emplace_back(i, merge_examples(context.stacked(i), 0));
  if (sizes >= 0) {
    const int rank = context.rank(data[0]);
    if (context.input_shape(sizes) != Shape{rank}) return {};
    changed.emplace_back(sizes, widened_sizes(context, sizes, rank, 0));
  }
  Values results = context.rebuild(changed);
  for (Value& result : results) result = split_examples(result, 0, context.count());
  return results;
}

BatchRule own_batch(std::vector<int> data, int sizes = -1) {
  return {[data = std::move(data), sizes](const BatchContext& context) { return in_own_batch(context, data, sizes); }};
}

// The three ops of a convolution have its input, its filter and the gradient of its output in places 0, 1 and 2. The
// one that an op computes is `result`, and its place holds its sizes, or is absent.
Values convolve(const BatchContext& context, int result, bool is_depthwise) {
  if (result == 2 && context.only({0})) return in_own_batch(context, {0});
  if (result == 0 && context.only({2})) return in_own_batch(context, {2}, 0);
  // With a filter for each example, the examples are the groups of one convolution.
  const int rank = context.rank(result == 0 ? 1 : 0), channels = is_channels_first(context) ? 1 : rank - 1;
  const int axes[] = {channels, is_depthwise ? 2 : rank - 1, channels};
  const Shape& filter = result == 1 ? context.output_shape() : context.input_shape(1);
  // Or they are more output channels, if they share an input that is not grouped.
  const bool shares_input = result != 0 && !is_depthwise && !context.is_batched(0) && filter[rank - 2] > 0 &&
                            filter[rank - 2] == context.input_shape(0)[channels];
  Changes changed;
  for (int i = shares_input ? 1 : 0; i < context.input_count(); ++i) {
    if (i == result && context.input_shape(i) != Shape{rank}) return {};
    changed.emplace_back(
        i, i == result ? widened_sizes(context, i, rank, axes[i]) : merge_examples(context.stacked(i), axes[i]));
  }
  return {split_examples(context.rebuild(changed)[0], axes[result], context.count())};
}

BatchRule convolution(int result, bool is_depthwise = false) {
  return {[=](const BatchContext& context) { return convolve(context, result, is_depthwise); }};
}

int channel_axis(const BatchContext& context) { return is_channels_first(context) ? 1 : context.rank(0) - 1; }

// Input `index` holds a number for each channel of input 0; this lines it up with the batch of that.
Value per_channel(const BatchContext& context, int index) {
  Value x = context.input(index);
  for (int axis = channel_axis(context) + 1; axis < context.rank(0); ++axis) x = expand_dims(x, -1);
  return context.is_batched(index) ? with_example_rank(x, context.rank(0)) : x;
}

Values sum_per_channel(const BatchContext& context) {
  std::vector<int32_t> axes;
  for (int axis = 0; axis < context.rank(0); ++axis) {
    if (axis != channel_axis(context)) axes.push_back(axis + 1);
  }
  return {reduce_sum(context.input(), axes)};
}

// Channels never mix, so each example has channels of its own, and so its own statistics.
Values batch_norm(const BatchContext& context) {
  // The last input of FusedBatchNormGradV3, and the last output of FusedBatchNormV3, hold nothing.
  constexpr int kMeaningful = 5;
  const int channels = channel_axis(context);
  Changes changed;
  for (int i = 0; i < context.input_count(); ++i) {
    changed.emplace_back(i, i >= kMeaningful ? zeros({0}, context.input_type(i))
                                             : merge_examples(context.stacked(i), context.rank(i) > 1 ? channels : 0));
  }
  Values results = context.rebuild(changed);
  for (int i = 0; i < std::ssize(results); ++i) {
    const bool has_channels = i < kMeaningful && results[i].shape().rank() > 0;
    results[i] = has_channels ? split_examples(results[i], i == 0 ? channels : 0, context.count())
                              : repeated(results[i], context.count());
  }
  return results;
}

Values cross_entropy(const BatchContext& context) {
  const Value logits = with_example_rank(context.stacked(0), 2), labels = with_example_rank(context.stacked(1), 2);
  const Value dims = broadcast_dynamic_shape(shape(logits), shape(labels));
  Values results = context.rebuild(
      {{0, merge_examples(broadcast_to(logits, dims), 0)}, {1, merge_examples(broadcast_to(labels, dims), 0)}});
  for (Value& result : results) result = split_examples(result, 0, context.count());
  return results;
}

}  // namespace

void add_nn_batch_rules(BatchRules& rules) {
  rules.add({"Softmax", "LogSoftmax", "LayerNorm", "RMSNorm", "RotaryEmbedding", "RGBToHSV", "HSVToRGB"},
            leading_axes(1));
  rules.add({"BiasAdd", "BiasAddV1"},
            {[](const BatchContext& context) { return Values{context.input(0) + per_channel(context, 1)}; }});
  rules.add({"BiasAddGrad"}, {sum_per_channel});
  rules.add({"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", "FusedBatchNormGrad", "FusedBatchNormGradV2",
             "FusedBatchNormGradV3"},
            {batch_norm});

  rules.add({"Conv2D", "Conv3D"}, convolution(2));
  rules.add({"Conv2DBackpropInput", "Conv3DBackpropInputV2"}, convolution(0));
  rules.add({"Conv2DBackpropFilter", "Conv3DBackpropFilterV2"}, convolution(1));
  rules.add({"DepthwiseConv2dNative"}, convolution(2, true));
  rules.add({"DepthwiseConv2dNativeBackpropInput"}, convolution(0, true));
  rules.add({"DepthwiseConv2dNativeBackpropFilter"}, convolution(1, true));

  rules.add({"MaxPool", "MaxPoolV2", "MaxPool3D", "AvgPool", "AvgPool3D", "LRN", "DepthToSpace", "SpaceToDepth",
             "ExtractImagePatches", "ResizeBilinear", "ResizeBicubic", "ResizeNearestNeighbor", "ResizeArea",
             "ResizeNearestNeighborGrad", "Multinomial"},
            own_batch({0}));
  rules.add({"ResizeBilinearGrad", "ResizeBicubicGrad", "SparseSoftmaxCrossEntropyWithLogits", "InTopK", "InTopKV2",
             "LowerBound", "UpperBound"},
            own_batch({0, 1}));
  rules.add({"MaxPoolGrad", "MaxPoolGradV2", "MaxPool3DGrad", "MaxPoolGradGrad", "MaxPoolGradGradV2",
             "MaxPool3DGradGrad", "LRNGrad"},
            own_batch({0, 1, 2}));
  rules.add({"AvgPoolGrad", "AvgPool3DGrad"}, own_batch({1}, 0));
  rules.add({"SoftmaxCrossEntropyWithLogits"}, {cross_entropy});
  // A mask or a length goes through the composite.
  rules.add({"Attention"}, {[](const BatchContext& context) {
              return context.input_count() == 3 ? in_own_batch(context, {0, 1, 2}) : Values();
            }});
}

}  // namespace engine::internal
