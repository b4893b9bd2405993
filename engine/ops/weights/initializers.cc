// Initializers of variables.
#include "engine/initializers.h"

#include <algorithm>
#include <cmath>

#include "engine/array.h"
#include "engine/decompositions.h"
#include "engine/inputs.h"
#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/random.h"

namespace engine {

using internal::check_call;

namespace {

using Mode = VarianceScalingOptions::Mode;
using Distribution = VarianceScalingOptions::Distribution;

// Of a standard normal distribution that is cut off at -2 and 2.
constexpr double kTruncatedStddev = 0.87962566103423978;

double fan_of(const Shape& shape, Mode mode) {
  if (shape.rank() == 0) return 1;
  if (shape.rank() == 1) return static_cast<double>(shape[0]);
  const auto window = static_cast<double>(internal::sub_shape(shape, 0, -2).num_elements());
  const double fan_in = window * static_cast<double>(shape[-2]);
  const double fan_out = window * static_cast<double>(shape[-1]);
  return mode == Mode::fan_in ? fan_in : mode == Mode::fan_out ? fan_out : (fan_in + fan_out) / 2;
}

}  // namespace

Initializer zeros_initializer() {
  return [](const Shape& shape, DType dtype) { return zeros(shape, dtype); };
}

Initializer ones_initializer() {
  return [](const Shape& shape, DType dtype) { return ones(shape, dtype); };
}

Initializer constant_initializer(Tensor value) {
  return [value = value.clone()](const Shape& shape, DType dtype) {
    if (value.rank() == 0) return fill(shape, value.cast(dtype));
    return constant(value.cast(dtype), {.shape = shape});
  };
}

Initializer random_uniform_initializer(double minval, double maxval, std::optional<int64_t> seed) {
  return [=](const Shape& shape, DType dtype) {
    return random_uniform(shape, {.minval = minval, .maxval = maxval, .dtype = dtype, .seed = seed});
  };
}

Initializer random_normal_initializer(double mean, double stddev, std::optional<int64_t> seed) {
  return [=](const Shape& shape, DType dtype) {
    return random_normal(shape, {.mean = mean, .stddev = stddev, .dtype = dtype, .seed = seed});
  };
}

Initializer truncated_normal_initializer(double mean, double stddev, std::optional<int64_t> seed) {
  return [=](const Shape& shape, DType dtype) {
    return truncated_normal(shape, {.mean = mean, .stddev = stddev, .dtype = dtype, .seed = seed});
  };
}

Initializer variance_scaling_initializer(const VarianceScalingOptions& options) {
  internal::require(options.scale > 0, "the scale of a variance must be positive, but is {}", options.scale);
  return [options](const Shape& shape, DType dtype) {
    check_call(shape.is_fully_defined() && is_floating(dtype),
               "variance scaling needs a known shape and a floating-point type, not {} {}", dtype, shape);
    const double stddev = std::sqrt(options.scale / std::max(1.0, fan_of(shape, options.mode)));
    if (options.distribution == Distribution::uniform) {
      const double limit = std::sqrt(3.0) * stddev;
      return random_uniform_initializer(-limit, limit, options.seed)(shape, dtype);
    }
    return options.distribution == Distribution::truncated_normal
               ? truncated_normal_initializer(0, stddev / kTruncatedStddev, options.seed)(shape, dtype)
               : random_normal_initializer(0, stddev, options.seed)(shape, dtype);
  };
}

Initializer orthogonal_initializer(double gain, std::optional<int64_t> seed) {
  return [=](const Shape& shape, DType dtype) {
    check_call(shape.is_fully_defined() && shape.rank() >= 2 && is_floating(dtype),
               "an orthogonal matrix needs two known dimensions or more and a floating-point type, not {} {}", dtype,
               shape);
    const int64_t columns = shape[-1], rows = shape.num_elements() / std::max<int64_t>(columns, 1);
    const auto [q, r] =
        linalg::qr(random_normal({std::max(rows, columns), std::min(rows, columns)}, {.dtype = dtype, .seed = seed}));
    // Without these signs, some matrices would be likelier than others.
    const Value uniform = q * where(matrix_diag_part(r) < 0, -gain, constant(Tensor(gain), {.dtype = dtype}));
    return reshape(rows < columns ? transpose(uniform) : uniform, shape);
  };
}

Initializer glorot_uniform_initializer(std::optional<int64_t> seed) {
  return variance_scaling_initializer({.mode = Mode::fan_avg, .distribution = Distribution::uniform, .seed = seed});
}

Initializer glorot_normal_initializer(std::optional<int64_t> seed) {
  return variance_scaling_initializer({.mode = Mode::fan_avg, .seed = seed});
}

Initializer he_uniform_initializer(std::optional<int64_t> seed) {
  return variance_scaling_initializer({.scale = 2, .distribution = Distribution::uniform, .seed = seed});
}

Initializer he_normal_initializer(std::optional<int64_t> seed) {
  return variance_scaling_initializer({.scale = 2, .seed = seed});
}

}  // namespace engine
