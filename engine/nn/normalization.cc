// Batch and layer normalization.
#include <numeric>
#include <utility>

#include "engine/core/fail.h"
#include "engine/inputs.h"
#include "engine/layers.h"
#include "engine/math.h"
#include "engine/nn/support.h"

namespace engine::layers {

using namespace internal;

namespace {

// Sixteen bits are too few for a variance, or for a small change to a moving average.
DType statistics_type(const Value& input) { return input.dtype() == float64 ? float64 : float32; }

double checked_epsilon(double epsilon) {
  require(epsilon > 0, "epsilon must be positive, not {}", epsilon);
  return epsilon;
}

}  // namespace

BatchNorm::BatchNorm(BatchNormOptions options) : Layer("batch_norm", options.name), options_(std::move(options)) {
  fraction(options_.momentum, "momentum");
  checked_epsilon(options_.epsilon);
}

Value BatchNorm::call(const Value& input, Mode mode) const {
  const Shape channels = {feature_count(input, 0, "[batch, ..., channels]")};
  require(input.shape().rank() >= 2, "the input must have a batch axis, but has the shape {}", input.shape());
  const DType dtype = statistics_type(input);
  const Variable gamma = weight("gamma", channels, dtype, ones_initializer());
  const Variable beta = weight("beta", channels, dtype, zeros_initializer());
  const Variable moving_mean = weight("moving_mean", channels, dtype, zeros_initializer(), /*trainable=*/false);
  const Variable moving_variance = weight("moving_variance", channels, dtype, ones_initializer(), /*trainable=*/false);
  const Value x = cast(input, dtype);
  const auto normalized = [&](const Value& mean, const Value& variance) {
    return cast(nn::batch_normalization(x, mean, variance, beta, gamma, options_.epsilon), input.dtype());
  };
  if (mode == Mode::inference) return normalized(moving_mean, moving_variance);

  std::vector<int32_t> axes(input.shape().rank() - 1);
  std::iota(axes.begin(), axes.end(), 0);
  const auto [mean, variance] = moments(x, axes);
  const Value output = normalized(mean, variance);
  const auto follow = [&](const Variable& moving, const Value& statistic) {
    // An empty batch has no statistics, and one NaN would stay in the average for good.
    const Value change = (moving - statistic) * (1 - options_.momentum);
    return assign_sub(moving, where(is_finite(statistic), change, 0));
  };
  const Scope after_updates = control_dependencies({follow(moving_mean, mean), follow(moving_variance, variance)});
  return identity(output);
}

LayerNorm::LayerNorm(const LayerNormOptions& options)
    : Layer("layer_norm", options.name), epsilon_(checked_epsilon(options.epsilon)) {}

Value LayerNorm::call(const Value& input, Mode /*mode*/) const {
  const Shape features = {feature_count(input, 0, "[..., features]")};
  const DType dtype = statistics_type(input);
  const Variable gamma = weight("gamma", features, dtype, ones_initializer());
  const Variable beta = weight("beta", features, dtype, zeros_initializer());
  const Value x = cast(input, dtype);
  const Value centered = x - reduce_mean(x, -1, {.keepdims = true});
  const Value scaled = centered * rsqrt(reduce_mean(square(centered), -1, {.keepdims = true}) + epsilon_);
  return cast(scaled * gamma + beta, input.dtype());
}

}  // namespace engine::layers
