// Normalization over batches, instances, groups, rows and neighbouring channels.
#include "engine/io/onnx/nn/normalization.h"

#include "engine/io/onnx/nn/families.h"
#include "engine/io/onnx/nn/sliding.h"
#include "engine/math.h"
#include "engine/nn.h"
#include "engine/ops/precision.h"

namespace engine::internal::onnx {
namespace {

constexpr float kEpsilon = 1e-5F;

// The type that `stash_type` computes `x` in. Statistics never have fewer bits than `x`, nor than 32.
Value stashed(const NodeContext& node, const Value& x) {
  return node.dtype("stash_type", float32) == float64 ? cast(x, float64) : x;
}

Outputs batch_normalization(NodeContext& node) {
  node.not_trainable(3);
  node.not_trainable(4);
  const int rank = node.rank(0);
  const float epsilon = node.real("epsilon", kEpsilon), momentum = node.real("momentum", 0.9F);
  // Before opset 14, asking for the statistics is what makes a node train.
  bool is_training = node.flag("training_mode");
  for (int i = 1; i < node.num_outputs() && node.opset() < 14; ++i) is_training = is_training || node.wants_output(i);
  // Otherwise each position has statistics of its own, in the layout of the input.
  const bool is_spatial = node.flag("spatial", true);
  const Value x = widened(is_spatial ? to_channels_last(node.input(0), rank) : node.input(0));
  const Shape each = is_spatial ? Shape{rank == 1 ? 1 : x.shape()[-1]} : sub_shape(x.shape(), 1);
  const auto parameter = [&](int input) { return cast(fitted(node.input(input), each), x.dtype()); };
  const Moments running = {parameter(3), parameter(4)};
  const Moments used = is_training ? moments(x, axes_between(0, is_spatial ? std::max(rank - 1, 1) : 1)) : running;
  const Value y = cast(nn::batch_normalization(x, used.mean, used.variance, parameter(2), parameter(1), epsilon),
                       node.input(0).dtype());
  Outputs outputs = is_spatial ? to_channels_first(y, rank) : y;
  if (!is_training) return outputs;
  const DType dtype = node.input(3).dtype();
  outputs.push_back(cast(running.mean * momentum + used.mean * (1 - momentum), dtype));
  outputs.push_back(cast(running.variance * momentum + used.variance * (1 - momentum), dtype));
  if (node.opset() < 14) outputs.insert(outputs.end(), {cast(used.mean, dtype), cast(used.variance, dtype)});
  return outputs;
}

// x * scale + offset, where inputs 1 and 2 have an element for each index along axis 1.
Value scale_channels(const NodeContext& node, const Value& x) {
  const auto along = [&](int input) {
    return followed_by_ones(cast(fitted(node.input(input), {x.shape()[1]}), x.dtype()), x.shape().rank() - 2);
  };
  return x * along(1) + along(2);
}

Outputs instance_normalization(NodeContext& node) {
  require(node.rank(0) >= 3, "the input needs a batch, channels and a spatial axis, but has the shape {}",
          node.input(0).shape());
  const Value x = fitted(node.input(0), Shape::unknown(node.rank(0)));
  const Value y = nn::layer_norm(widened(x), {.epsilon = node.real("epsilon", kEpsilon), .axis = 2});
  return cast(scale_channels(node, y), x.dtype());
}

Outputs group_normalization(NodeContext& node) {
  const int rank = node.rank(0);
  const Value x = fitted(node.input(0), Shape::unknown(rank));
  const int64_t groups = node.integer("num_groups");
  require(groups > 0 && (x.shape()[1] < 0 || x.shape()[1] % groups == 0),
          "an input of shape {} cannot be split into {} groups of channels", x.shape(), groups);
  const Lengths lengths = lengths_of(x, 0, rank);
  const Length width = lengths[1] / groups * product(Lengths(lengths.begin() + 2, lengths.end()));
  const Value rows = nn::layer_norm(reshape(widened(stashed(node, x)), {lengths[0], groups, width}),
                                    {.epsilon = node.real("epsilon", kEpsilon)});
  // Before opset 21 the scale and the offset are by group.
  const Value y = node.opset() < 21 ? reshape(scale_channels(node, rows), listed({lengths}))
                                    : scale_channels(node, reshape(rows, listed({lengths})));
  return cast(y, x.dtype());
}

Outputs row_normalization(NodeContext& node, RowNorm kind) {
  const Value x = stashed(node, node.input(0));
  const float epsilon = node.real("epsilon", kEpsilon);
  const int64_t axis = node.integer("axis", -1);
  const Value offset = kind == RowNorm::layer ? node.optional_input(2) : Value();
  // RMSNormalization's result has the type of its scale.
  Outputs outputs = cast(normalize_rows(kind, x, node.input(1), offset, epsilon, axis), node.input(1).dtype());
  if (!node.wants_output(1) && !node.wants_output(2)) return outputs;
  const RowStatistics statistics = row_statistics(kind, x, epsilon, axis);
  const DType stash = node.dtype("stash_type", float32);
  if (kind == RowNorm::layer) outputs.push_back(cast(statistics.mean, stash));
  outputs.push_back(cast(statistics.inverse_deviation, stash));
  return outputs;
}

Outputs lp_normalization(NodeContext& node) {
  const int64_t p = node.integer("p", 2), axis = node.integer("axis", -1);
  if (p != 1 && p != 2) node.refuse("p = {}", p);
  // Relative to the largest, the squares neither overflow nor vanish. The result does not depend on that divisor.
  const Value wide = widened(node.input(0));
  const Value x = divide_no_nan(wide, stop_gradient(reduce_max(abs(wide), axis, {.keepdims = true})));
  const Value sum = reduce_sum(p == 1 ? abs(x) : square(x), axis, {.keepdims = true});
  const Value safe = where(equal(sum, 0), 1, sum);
  return cast(x / (p == 1 ? safe : sqrt(safe)), node.input(0).dtype());
}

Outputs mean_variance_normalization(NodeContext& node) {
  const Integers axes = node.integers("axes", {0, 2, 3});
  const Value x = widened(node.input(0));
  const Moments found = moments(x, axes.empty() ? Operand() : Operand(axes), {.keepdims = true});
  return cast((x - found.mean) / (sqrt(found.variance) + node.real("epsilon", 1e-9F)), node.input(0).dtype());
}

Outputs local_response_normalization(NodeContext& node) {
  const int rank = node.rank(0);
  const int64_t size = node.integer("size");
  require(size > 0 && rank >= 2, "a size of {} does not fit an input of shape {}", size, node.input(0).shape());
  const float alpha = node.real("alpha", 1e-4F), beta = node.real("beta", 0.75F), bias = node.real("bias", 1.0F);
  const Value x = to_channels_last(node.input(0), rank);
  if (rank == 4 && size % 2 == 1) {
    return to_channels_first(
        nn::local_response_normalization(x, {size / 2, bias, alpha / static_cast<float>(size), beta}), rank);
  }
  const Value wide = widened(x), lines = reshape(square(wide), {-1, length_of(x, rank - 1), 1});
  const Value means =
      nn::avg_pool(pad(lines, {{0, 0}, {(size - 1) / 2, size / 2}, {0, 0}}), {.ksize = {size}, .strides = {1}});
  return to_channels_first(cast(wide * pow(bias + alpha * reshape(means, shape(x)), -beta), x.dtype()), rank);
}

}  // namespace

Value normalize_rows(RowNorm kind, const Value& x, const Value& scale, const Value& offset, double epsilon,
                     int64_t axis) {
  const auto parameter = [&](const Value& value) -> Operand {
    if (!value.has_value()) return {};
    return value.dtype() == x.dtype() ? value : cast(value, compute_type(x.dtype()));
  };
  const nn::NormOptions options = {parameter(scale), parameter(offset), epsilon, axis};
  return kind == RowNorm::layer ? nn::layer_norm(x, options) : nn::rms_norm(x, options);
}

RowStatistics row_statistics(RowNorm kind, const Value& x, double epsilon, int64_t axis) {
  const Value wide = widened(x), axes = axis < 0 ? range(axis, 0) : range(axis, rank(x));
  const ReduceOptions kept = {.keepdims = true};
  if (kind == RowNorm::rms) return {{}, rsqrt(reduce_mean(square(wide), axes, kept) + epsilon)};
  const Moments found = moments(wide, axes, kept);
  return {found.mean, rsqrt(found.variance + epsilon)};
}

void register_normalization_converters(ConverterTable& table) {
  table.add("BatchNormalization", batch_normalization);
  table.add("InstanceNormalization", instance_normalization);
  table.add("GroupNormalization", group_normalization);
  table.add("LayerNormalization", [](NodeContext& node) { return row_normalization(node, RowNorm::layer); });
  // ONNX Runtime's optimizer writes the second into the default domain.
  for (const char* op : {"RMSNormalization", "SimplifiedLayerNormalization"}) {
    table.add(op, [](NodeContext& node) { return row_normalization(node, RowNorm::rms); });
  }
  table.add("LpNormalization", lp_normalization);
  table.add("MeanVarianceNormalization", mean_variance_normalization);
  table.add("LRN", local_response_normalization);
}

}  // namespace engine::internal::onnx
