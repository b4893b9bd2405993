// The spectrum of a real signal. The engine has no complex type, so a spectrum has a last axis of its real and
// imaginary parts. Only the ops here take it: any other that a file applies to it names a complex type, and is refused.
#include <cmath>
#include <numbers>

#include "engine/array.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/ops/imported/register.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

// The transform is a product with a table, whose size is the square of this.
constexpr int64_t kLongestTransform = 8192;

void spectrum_shape(ShapeContext& context) {
  require_min_rank(context.input_shape(0), 1, "the signal");
  merge_shapes(context.input_shape(1), {1});
  const std::optional<int64_t> length = context.integer(1);
  if (length && (*length < 1 || *length > kLongestTransform)) {
    fail(ErrorCode::unimplemented, "fft_length must be from 1 to {}, not {}", kLongestTransform, *length);
  }
  context.set_output(concat_shapes(sub_shape(context.input_shape(0), 0, -1), {length ? *length / 2 + 1 : -1, 2}));
}

// [length, 2 * bins]
Tensor fourier_basis(int64_t length) {
  std::vector<double> cosines(length), sines(length);
  for (int64_t i = 0; i < length; ++i) {
    const double angle = -2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(length);
    cosines[i] = std::cos(angle);
    sines[i] = 2 * i == length ? 0 : std::sin(angle);
  }
  Tensor basis(float64, {length, 2 * (length / 2 + 1)});
  double* next = basis.values<double>().data();
  for (int64_t sample = 0; sample < length; ++sample) {
    for (int64_t bin = 0; bin <= length / 2; ++bin) {
      *next++ = cosines[sample * bin % length];
      *next++ = sines[sample * bin % length];
    }
  }
  return basis;
}

Values lower_spectrum(const LowerContext& context) {
  const std::optional<int64_t> length = context.integer(1);
  require(length.has_value(), "the gradient needs a constant fft_length");
  const Value& signal = context.input(0);
  const Value batch = index(shape(signal), {Slice{.stop = -1}});
  // The slice refuses a signal that is too short.
  const Value rows = slice(reshape(signal, {reduce_prod(batch), index(shape(signal), {-1})}), {0, 0}, {-1, *length});
  return {reshape(matmul(rows, fourier_basis(*length).cast(signal.dtype())),
                  concat({batch, Tensor{static_cast<int32_t>(*length / 2 + 1), 2}}, 0))};
}

void part_shape(ShapeContext& context) {
  merge_dims(context.input_shape(0)[-1], 2, "the last axis of a spectrum and its two parts");
  context.set_output(sub_shape(context.input_shape(0), 0, -1));
}

}  // namespace

void register_spectrum_ops(OpRegistry& registry) {
  registry.add(differentiate_by_lowering(
      {.signature = "RFFT<Treal: float32|float64>(input: Treal, const fft_length: int32) -> (output: Treal)",
       .attrs = {{"Tcomplex", DType::invalid}},
       .shape = spectrum_shape,
       .lower = lower_spectrum}));
  const auto add = [&](std::string_view name, std::string_view output, Value (*part)(const Value&, const Value&)) {
    registry.add(differentiate_by_lowering(
        {.signature = text("{}<Tout: float32|float64>(input: Tout) -> ({}: Tout)", name, output),
         .attrs = {{"T", DType::invalid}},
         .shape = part_shape,
         .lower = [part](const LowerContext& context) -> Values {
           const Values parts = unstack(context.input(), -1, {.num = 2});
           return {part(parts[0], parts[1])};
         }}));
  };
  add("Real", "output", [](const Value& x, const Value&) { return x; });
  add("Imag", "output", [](const Value&, const Value& y) { return y; });
  add("Angle", "output", [](const Value& x, const Value& y) { return atan2(y, x); });
  add("ComplexAbs", "y", [](const Value& x, const Value& y) {
    // Silence has a slope of zero, not NaN.
    const Value power = square(x) + square(y), is_silent = equal(power, 0);
    return where(is_silent, 0, sqrt(where(is_silent, 1, power)));
  });
}

}  // namespace engine::internal
