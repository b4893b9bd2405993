// Recipes for the first values of variables.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "engine/operand.h"

namespace engine {

/// Builds, in the default graph, a value of a fully known shape and a type.
using Initializer = std::function<Value(const Shape& shape, DType dtype)>;

/// All zeros, and all ones.
Initializer zeros_initializer();
Initializer ones_initializer();
/// A scalar is repeated, and anything else is reshaped. It is converted to the variable's type.
Initializer constant_initializer(Tensor value);

/// Each `seed` is that of the random op; see random.h.
Initializer random_uniform_initializer(double minval = -0.05, double maxval = 0.05, std::optional<int64_t> seed = {});
Initializer random_normal_initializer(double mean = 0, double stddev = 0.05, std::optional<int64_t> seed = {});
Initializer truncated_normal_initializer(double mean = 0, double stddev = 0.05, std::optional<int64_t> seed = {});

/// The options of `variance_scaling_initializer`.
struct VarianceScalingOptions {
  /// The fans count a weight's inputs and outputs: its last two dimensions, each times the product of the others.
  enum class Mode { fan_in, fan_out, fan_avg };
  enum class Distribution { truncated_normal, untruncated_normal, uniform };

  double scale = 1;
  Mode mode = Mode::fan_in;
  Distribution distribution = Distribution::truncated_normal;
  std::optional<int64_t> seed = {};
};

/// Random numbers with mean 0 and variance `scale` / fan.
Initializer variance_scaling_initializer(const VarianceScalingOptions& options = {});
/// Variance 2 / (fan_in + fan_out), which suits linear, tanh and sigmoid layers.
Initializer glorot_uniform_initializer(std::optional<int64_t> seed = {});
Initializer glorot_normal_initializer(std::optional<int64_t> seed = {});
/// Variance 2 / fan_in, which suits ReLU layers.
Initializer he_uniform_initializer(std::optional<int64_t> seed = {});
Initializer he_normal_initializer(std::optional<int64_t> seed = {});

/// `gain` times a random matrix with orthonormal columns, or rows if those are fewer. The last axis is the columns.
Initializer orthogonal_initializer(double gain = 1, std::optional<int64_t> seed = {});

}  // namespace engine
