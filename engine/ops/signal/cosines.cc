// Discrete cosine transforms, as Fourier transforms of twice the length, and cepstra.
#include <cmath>
#include <numbers>

#include "engine/complex.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/complex/forms.h"
#include "engine/ops/math/rules.h"
#include "engine/spectral.h"

namespace engine::spectral {

using namespace internal;

namespace {

Value leading(const Value& x, int64_t count) { return index(x, {ellipsis, Slice{0, count}}); }

// scale * exp(i pi k / 2n) for k < n, which moves a signal by half a sample.
Tensor half_steps(int64_t n, double scale, DType part) {
  std::vector<double> pairs;
  for (int64_t k = 0; k < n; ++k) {
    const double phase = std::numbers::pi * static_cast<double>(k) / static_cast<double>(2 * n);
    pairs.insert(pairs.end(), {scale * std::cos(phase), scale * std::sin(phase)});
  }
  return Tensor::wrap(complex128, {n}, pairs.data()).clone().cast(complex_type(part));
}

// Type II of `x` padded to `n`.
Value second_type(const Value& x, int64_t n) {
  return real(leading(rfft(x, 2 * n), n) * conj(half_steps(n, 2, x.dtype())));
}

Value unscaled(const Value& x, int type, int64_t n) {
  if (type == 1) return real(rfft(concat({x, index(x, {ellipsis, Slice{-2, 0, -1}})}, -1), 2 * n - 2));
  if (type == 2) return second_type(x, n);
  if (type == 4) return index(second_type(x, 2 * n), {ellipsis, Slice{1, {}, 2}});
  return leading(irfft(make_complex(x, 0) * half_steps(n, static_cast<double>(2 * n), x.dtype()), 2 * n), n);
}

// Multiplies the first element, and perhaps the last.
Value with_ends_scaled(const Value& x, int64_t n, double factor, bool both) {
  std::vector<double> factors(n, 1);
  factors[0] = factor;
  if (both) factors[n - 1] = factor;
  return x * Tensor(factors).cast(x.dtype());
}

Value transform(const Operand& operand, const DctOptions& options, bool is_inverse) {
  const Value input = convert_to_tensor(operand);
  const Composite composite(input, options.name, is_inverse ? "idct" : "dct");
  check_call(options.type >= 1 && options.type <= 4, "a cosine transform's type is from 1 to 4, not {}", options.type);
  check_call(is_floating(input.dtype()), "a cosine transform needs floating-point numbers, not {}", input.dtype());
  const int64_t n = input.shape().rank() > 0 ? input.shape()[-1] : -1, least = options.type == 1 ? 2 : 1;
  check_call(n >= least,
             "a cosine transform of type {} needs a last axis of a known length from {}, but the shape is {}",
             options.type, least, input.shape());
  // Types II and III undo each other, and the others themselves, but for this factor.
  const int type = is_inverse && (options.type == 2 || options.type == 3) ? 5 - options.type : options.type;
  const auto gain = static_cast<double>(type == 1 ? 2 * n - 2 : 2 * n);
  Value x = widened(input);
  if (!options.orthonormal) {
    x = unscaled(x, type, n);
    return composite.result(is_inverse ? x / gain : x, input.dtype());
  }
  if (type == 1 || type == 3) x = with_ends_scaled(x, n, std::numbers::sqrt2, type == 1);
  x = unscaled(x, type, n) / std::sqrt(gain);
  if (type == 1 || type == 2) x = with_ends_scaled(x, n, 1 / std::numbers::sqrt2, type == 1);
  return composite.result(x, input.dtype());
}

}  // namespace

Value dct(const Operand& x, const DctOptions& options) { return transform(x, options, false); }
Value idct(const Operand& x, const DctOptions& options) { return transform(x, options, true); }

Value mfcc(const Operand& log_mel_spectra, std::string_view name) {
  const Value input = convert_to_tensor(log_mel_spectra);
  const Composite composite(input, name, "mfcc");
  const Value terms = dct(input);
  return composite.result(terms / std::sqrt(static_cast<double>(2 * input.shape()[-1])));
}

}  // namespace engine::spectral
