// Reading images between their pixels.
#include "engine/io/onnx/nn/interpolation.h"

#include "engine/math.h"

namespace engine::internal::onnx {
namespace {

// [..., taps] as [..., count], with each tap repeated `inner` times and the whole as often as it takes.
Value spread(const Value& taps, int64_t inner, int64_t count) {
  if (taps.shape()[-1] == count) return taps;
  std::vector<int32_t> picks(count);
  for (int64_t i = 0; i < count; ++i) picks[i] = static_cast<int32_t>(i / inner % taps.shape()[-1]);
  return gather(taps, picks, {.axis = -1});
}

}  // namespace

Value cubic_weight(const Value& distance, double a) {
  const Value x = abs(distance);
  return where(x <= 1, ((a + 2) * x - (a + 3)) * x * x + 1, where(x < 2, (((x - 5) * x + 8) * x - 4) * a, 0));
}

AxisTaps linear_taps(const Value& place) {
  const Value below = stop_gradient(floor(place)), fraction = place - below;
  return {stack({below, below + 1}, -1), stack({1 - fraction, fraction}, -1)};
}

AxisTaps cubic_taps(const Value& place, double a) {
  const Value column = expand_dims(place, -1);
  const Value places = stop_gradient(floor(column)) + Operand{-1, 0, 1, 2};
  return {places, cubic_weight(places - column, a)};
}

AxisTaps without_outside(const AxisTaps& taps, const Length& length) {
  return {taps.places, where(taps.places >= 0 && taps.places < length.as(taps.places.dtype()), taps.weights, 0)};
}

Value clamped_indices(const Value& places, const Length& length) {
  return minimum(maximum(cast(places, int32), 0), length - 1);
}

Value weighted_pixels(const Value& images, const Value& image_numbers, const std::vector<AxisTaps>& taps) {
  const int axes = static_cast<int>(taps.size());
  const Lengths lengths = lengths_of(images, 0, axes + 1);
  int64_t count = 1;
  for (const AxisTaps& along : taps) count = multiply_dims(count, along.places.shape()[-1]);
  Value rows = expand_dims(cast(image_numbers, int64), -1), weights;
  int64_t inner = count;
  for (int axis = 0; axis < axes; ++axis) {
    inner /= taps[axis].places.shape()[-1];
    const Value indices = cast(clamped_indices(taps[axis].places, lengths[axis + 1]), int64);
    rows = rows * lengths[axis + 1].as(int64) + spread(indices, inner, count);
    const Value own = spread(taps[axis].weights, inner, count);
    weights = weights.has_value() ? weights * own : own;
  }
  const Value pixels = gather(reshape(images, {product(lengths), length_of(images, axes + 1)}), rows);
  return pixels * expand_dims(cast(weights, images.dtype()), -1);
}

}  // namespace engine::internal::onnx
