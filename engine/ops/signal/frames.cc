// Frames, windows, the short-time Fourier transform and mel filters.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "engine/ops/array/dimensions.h"
#include "engine/ops/math/rules.h"
#include "engine/spectral.h"

namespace engine::spectral {

using namespace internal;

namespace {

// Positions are int32.
void check_count(int64_t count, std::string_view name) {
  check_call(count > 0 && count <= INT32_MAX, "{} must be from 1 to {}, not {}", name, INT32_MAX, count);
}

// [count, length]: where each element of each frame lies in the signal.
Value positions(const Value& count, const Operand& length, int64_t step) {
  return expand_dims(range(count) * step, 1) + range(length);
}

Value table(const Tensor& numbers, DType dtype, std::string_view name) {
  check_call(is_floating(dtype), "{} needs a floating-point type, not {}", name, dtype);
  return convert_to_tensor(numbers.cast(dtype));
}

// `height` is given places from -1 to 1.
Value window(int64_t length, const WindowOptions& options, std::string_view default_name, std::source_location where,
             const std::function<double(double)>& height) {
  note_call_site(where);
  check_count(length, "a window's length");
  const auto period = static_cast<double>(options.periodic ? length : length - 1);
  Tensor heights(float64, {length});
  const std::span<double> out = heights.values<double>();
  for (int64_t i = 0; i < length; ++i) out[i] = length == 1 ? 1 : height(static_cast<double>(2 * i) / period - 1);
  return identity(table(heights, options.dtype, default_name), options.name.empty() ? default_name : options.name);
}

double cosine(double half_turns) { return std::cos(std::numbers::pi * half_turns); }

int64_t fft_length_of(const StftOptions& options, int64_t frame_length) {
  check_count(frame_length, "frame_length");
  if (options.fft_length == 0) return static_cast<int64_t>(std::bit_ceil<uint64_t>(frame_length));
  check_call(options.fft_length >= frame_length, "an fft_length of {} cannot hold a frame of {}", options.fft_length,
             frame_length);
  return options.fft_length;
}

Value window_of(const StftOptions& options, int64_t frame_length, DType dtype) {
  if (!options.window.has_value()) return hann_window(frame_length, {.dtype = dtype});
  const Value given = cast(options.window, dtype);
  check_call(given.shape().is_compatible_with({frame_length}), "the window must have shape [{}], not {}", frame_length,
             given.shape());
  return given;
}

double mels(double hertz) { return 1127 * std::log1p(hertz / 700); }

}  // namespace

Value frame(const Operand& x, int64_t frame_length, int64_t frame_step, const FrameOptions& options) {
  Value input = convert_to_tensor(x);
  const Composite composite(input, options.name, "frame");
  check_count(frame_length, "frame_length");
  check_count(frame_step, "frame_step");
  check_call(input.shape().rank() != 0, "a scalar has no frames");
  const Value samples = dimension(input, -1);
  const Value count = maximum(floordiv(samples - (options.pad_end ? 1 : frame_length), frame_step) + 1, 0);
  if (options.pad_end) {
    const Value after = concat({zeros({rank(input) - 1}, int32), {frame_length - 1}}, 0);
    input = pad(input, stack({zeros_like(after), after}, 1));
  }
  return gather(input, positions(count, frame_length, frame_step), {.axis = -1, .name = composite.result_name()});
}

Value overlap_and_add(const Operand& frames, int64_t frame_step, std::string_view name) {
  const Value input = convert_to_tensor(frames);
  const Composite composite(input, name, "overlap_and_add");
  check_count(frame_step, "frame_step");
  at_call_site([&] { require_min_rank(input.shape(), 2, "the frames"); });
  const Value count = dimension(input, -2), length = dimension(input, -1);
  const Value batch = index(shape(input), {Slice{.stop = -2}});
  const Value samples = where(count > 0, (count - 1) * frame_step + length, 0);
  const Value columns = transpose(reshape(input, {reduce_prod(batch), count * length}));
  const Value sums = unsorted_segment_sum(columns, reshape(positions(count, length, frame_step), {-1}), samples);
  return reshape(transpose(sums), concat({batch, stack({samples})}, 0), composite.result_name());
}

Value hann_window(int64_t length, const WindowOptions& options, std::source_location where) {
  return window(length, options, "hann_window", where, [](double t) { return 0.5 + 0.5 * cosine(t); });
}

Value hamming_window(int64_t length, const WindowOptions& options, std::source_location where) {
  return window(length, options, "hamming_window", where, [](double t) { return 0.54 + 0.46 * cosine(t); });
}

// 0.42 + 0.5 cos(t) + 0.08 cos(2t), in factors so that the ends are exactly 0.
Value blackman_window(int64_t length, const WindowOptions& options, std::source_location where) {
  return window(length, options, "blackman_window", where,
                [](double t) { return (1 + cosine(t)) * (0.34 + 0.16 * cosine(t)); });
}

Value kaiser_window(int64_t length, double beta, const WindowOptions& options, std::source_location where) {
  note_call_site(where);
  // Above that, the Bessel function overflows.
  check_call(beta >= 0 && beta <= 700, "beta must be from 0 to 700, not {}", beta);
  return window(length, options, "kaiser_window", where, [beta, peak = std::cyl_bessel_i(0.0, beta)](double t) {
    return std::cyl_bessel_i(0.0, beta * std::sqrt(1 - t * t)) / peak;
  });
}

Value stft(const Operand& x, int64_t frame_length, int64_t frame_step, const StftOptions& options) {
  const Value input = convert_to_tensor(x);
  const Composite composite(input, options.name, "stft");
  check_call(is_floating(input.dtype()), "stft needs floating-point numbers, not {}", input.dtype());
  const Value frames = frame(widened(input), frame_length, frame_step, {.pad_end = options.pad_end});
  const int64_t fft_length = fft_length_of(options, frame_length);
  return composite.result(rfft(frames * window_of(options, frame_length, frames.dtype()), fft_length));
}

// The least-squares inverse: each sample is a mean of its frames' opinions, weighted by the squared window.
Value inverse_stft(const Operand& spectra, int64_t frame_length, int64_t frame_step, const StftOptions& options) {
  const Value input = convert_to_tensor(spectra);
  const Composite composite(input, options.name, "inverse_stft");
  const int64_t fft_length = fft_length_of(options, frame_length);
  at_call_site([&] { require_min_rank(input.shape(), 2, "the spectra"); });
  check_call(dims_agree(input.shape()[-1], fft_length / 2 + 1), "an fft_length of {} has {} terms, but the shape is {}",
             fft_length, fft_length / 2 + 1, input.shape());
  const Value frames = index(irfft(input, fft_length), {ellipsis, Slice{0, frame_length}});
  const Value weights = window_of(options, frame_length, frames.dtype());
  const Value total = overlap_and_add(broadcast_to(square(weights), {dimension(input, -2), frame_length}), frame_step);
  return divide_no_nan(overlap_and_add(frames * weights, frame_step), total, composite.result_name());
}

Value linear_to_mel_weight_matrix(const MelOptions& options, std::source_location where) {
  note_call_site(where);
  const int64_t bands = options.num_mel_bins, bins = options.num_spectrogram_bins;
  const double nyquist = options.sample_rate / 2, lower = options.lower_edge_hertz, upper = options.upper_edge_hertz;
  check_count(bands, "num_mel_bins");
  check_count(bins, "num_spectrogram_bins");
  check_call(lower >= 0 && lower < upper && upper <= nyquist && std::isfinite(nyquist),
             "the edges {} and {} are not a range within half the sample rate of {}", lower, upper,
             options.sample_rate);
  const double spacing = (mels(upper) - mels(lower)) / static_cast<double>(bands + 1);
  Tensor weights(float64, {bins, bands});
  const std::span<double> out = weights.values<double>();
  for (int64_t bin = 1; bin < bins; ++bin) {
    const double place =
        (mels(nyquist * static_cast<double>(bin) / static_cast<double>(bins - 1)) - mels(lower)) / spacing;
    for (int64_t band = 0; band < bands; ++band)
      out[bin * bands + band] = std::max(1 - std::abs(place - static_cast<double>(band + 1)), 0.0);
  }
  constexpr std::string_view kName = "linear_to_mel_weight_matrix";
  return identity(table(weights, options.dtype, kName), options.name.empty() ? kName : options.name);
}

}  // namespace engine::spectral
