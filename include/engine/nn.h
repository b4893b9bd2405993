// The operations of neural networks: softmax, losses, convolution, pooling, normalization and dropout.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/activations.h"
#include "engine/operand.h"

namespace engine::nn {

/// Where the channels are. The batch always comes first.
enum class DataFormat {
  channels_last,   ///< NWC, NHWC or NDHWC; the faster one.
  channels_first,  ///< NCW, NCHW or NCDHW.
};

/// What a window does at the edges.
enum class Padding {
  valid,  ///< It stays inside the input.
  same,   ///< The input is padded evenly, the end getting any odd one, to give ceil(size / stride) positions.
};

/// The options of `bias_add`.
struct BiasAddOptions {
  DataFormat data_format = DataFormat::channels_last;
  std::string name = {};
};

/// Adds the vector `bias` along the channels.
Value bias_add(const Operand& value, const Operand& bias, const BiasAddOptions& options = {});

/// The options of `softmax` and `log_softmax`.
struct SoftmaxOptions {
  /// The axis of the classes.
  int64_t axis = -1;
  std::string name = {};
};

/// exp(logits) / sum(exp(logits)), without overflow.
Value softmax(const Operand& logits, const SoftmaxOptions& options = {});
/// The logarithm of `softmax`, without underflow.
Value log_softmax(const Operand& logits, const SoftmaxOptions& options = {});

/// -sum(labels * log_softmax(logits)) over the last axis. Gradients reach the labels too.
Value softmax_cross_entropy_with_logits(const Operand& labels, const Operand& logits, std::string_view name = {});
/// The same for integer labels, which lack the last axis of `logits`. A label outside [0, classes) fails the run.
Value sparse_softmax_cross_entropy_with_logits(const Operand& labels, const Operand& logits,
                                               std::string_view name = {});
/// The logistic loss of each element, without overflow.
Value sigmoid_cross_entropy_with_logits(const Operand& labels, const Operand& logits, std::string_view name = {});
/// sum(t * t) / 2.
Value l2_loss(const Operand& t, std::string_view name = {});
/// For each row of `predictions`, whether fewer than `k` classes score above the target. It is false if the target is
/// out of range or a score is not finite.
Value in_top_k(const Operand& targets, const Operand& predictions, const Operand& k, std::string_view name = {});

/// A list of sizes has one for each spatial axis, or one for all of them.
struct ConvOptions {
  std::vector<int64_t> strides = {1};
  Padding padding = Padding::valid;
  /// Instead of `padding`: the zeros before and after each spatial axis, as in `{{1, 1}, {2, 0}}`.
  std::vector<std::array<int64_t, 2>> explicit_paddings = {};
  std::vector<int64_t> dilations = {1};
  DataFormat data_format = DataFormat::channels_last;
  std::string name = {};
};

/// Cross-correlation with `filters` of shape [spatial axes..., input channels, output channels]. If the input has n
/// times the filters' input channels, it is split into n groups, each with its share of the output channels.
Value conv1d(const Operand& input, const Operand& filters, const ConvOptions& options = {});
Value conv2d(const Operand& input, const Operand& filters, const ConvOptions& options = {});
Value conv3d(const Operand& input, const Operand& filters, const ConvOptions& options = {});
/// Filters each channel by itself, with `filters` of shape [height, width, channels, multiplier].
Value depthwise_conv2d(const Operand& input, const Operand& filters, const ConvOptions& options = {});
/// The transpose of the `conv2d` that takes a tensor of `output_shape` to one like `input`. `filters` has the shape
/// [height, width, output channels, input channels].
Value conv2d_transpose(const Operand& input, const Operand& filters, const Operand& output_shape,
                       const ConvOptions& options = {});

/// A list of sizes has one for each spatial axis, or one for all of them.
struct PoolOptions {
  /// The size of the window.
  std::vector<int64_t> ksize = {2};
  /// The size of the window by default.
  std::vector<int64_t> strides = {};
  Padding padding = Padding::valid;
  DataFormat data_format = DataFormat::channels_last;
  std::string name = {};
};

/// The largest element of each window, over one, two or three spatial axes. The gradient goes to the first of equals.
Value max_pool(const Operand& input, const PoolOptions& options = {});
/// The mean of each window, in which padding does not count.
Value avg_pool(const Operand& input, const PoolOptions& options = {});

/// (x - mean) / sqrt(variance + variance_epsilon) * scale + offset, with broadcasting. Pass `{}` for an offset or a
/// scale that is not wanted.
Value batch_normalization(const Operand& x, const Operand& mean, const Operand& variance, const Operand& offset,
                          const Operand& scale, double variance_epsilon, std::string_view name = {});

/// The options of `fused_batch_norm`.
struct FusedBatchNormOptions {
  /// The running statistics. Inference needs them, and so does an `exponential_avg_factor` other than 1.
  Operand mean = {};
  Operand variance = {};
  float epsilon = 0.001F;
  DataFormat data_format = DataFormat::channels_last;
  /// Normalizes with the statistics of the batch.
  bool is_training = true;
  /// The weight of the batch in the statistics that are returned.
  float exponential_avg_factor = 1;
  std::string name = {};
};

/// What `fused_batch_norm` gives.
struct FusedBatchNorm {
  Value y;
  /// The new running statistics. The batch's variance enters them with Bessel's correction.
  Value running_mean;
  Value running_variance;
};

/// Batch normalization of each channel of an `x` of rank 4 or 5, as one op. All but `x` are float32 vectors.
FusedBatchNorm fused_batch_norm(const Operand& x, const Operand& scale, const Operand& offset,
                                const FusedBatchNormOptions& options = {});

/// The options of `local_response_normalization`.
struct LocalResponseOptions {
  int64_t depth_radius = 5;
  float bias = 1;
  float alpha = 1;
  float beta = 0.5F;
  std::string name = {};
};

/// input / (bias + alpha * sum of the squares within `depth_radius` channels) ^ beta, for an NHWC input.
Value local_response_normalization(const Operand& input, const LocalResponseOptions& options = {});

/// The options of `l2_normalize`.
struct L2NormalizeOptions {
  /// The least value that the sum of squares is taken to have.
  double epsilon = 1e-12;
  std::string name = {};
};

/// `x` divided by its Euclidean norm over `axis`, or over all axes.
Value l2_normalize(const Operand& x, const Operand& axis = {}, const L2NormalizeOptions& options = {});

/// The options of `dropout`.
struct DropoutOptions {
  /// The shape of the random mask, which is broadcast to that of `x`.
  Operand noise_shape = {};
  std::optional<int64_t> seed = {};
  std::string name = {};
};

/// Zeroes each element with probability `rate`, in [0, 1), and divides the others by 1 - rate.
Value dropout(const Operand& x, const Operand& rate, const DropoutOptions& options = {});

}  // namespace engine::nn
