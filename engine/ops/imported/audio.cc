// The front end of keyword spotters: WAV files to samples, to spectrograms, to mel-frequency cepstral coefficients.
#include <bit>
#include <cmath>
#include <numbers>

#include "engine/array.h"
#include "engine/complex.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/ops/imported/register.h"
#include "engine/ops/support.h"
#include "engine/spectral.h"

namespace engine::internal {
namespace {

// Far above any real use, and low enough that the tables that follow from them are small.
constexpr int64_t kLongestWindow = 1 << 20, kMostMelChannels = 4096;

void wav_shape(ShapeContext& context) {
  with_rank(context.input_shape(0), 0, "the contents");
  const int64_t samples = context.attr<int64_t>("desired_samples"),
                channels = context.attr<int64_t>("desired_channels");
  require(samples >= -1 && channels >= -1, "desired_samples and desired_channels must be -1 or more");
  context.set_output(0, {samples, channels});
  context.set_output(1, Shape());
}

void encoded_wav_shape(ShapeContext& context) {
  with_rank(context.input_shape(0), 2, "the audio");
  with_rank(context.input_shape(1), 0, "the sample rate");
  context.set_output(Shape());
}

void spectrogram_shape(ShapeContext& context) {
  const Shape audio = with_rank(context.input_shape(0), 2, "the audio");
  const int64_t window = context.attr<int64_t>("window_size"), stride = context.attr<int64_t>("stride");
  require(window >= 2 && window <= kLongestWindow, "window_size must be from 2 to {}, not {}", kLongestWindow, window);
  require(stride >= 1, "stride must be positive, not {}", stride);
  const int64_t frames = audio[0] < 0 ? -1 : audio[0] < window ? 0 : 1 + (audio[0] - window) / stride;
  context.set_output({audio[1], frames, static_cast<int64_t>(std::bit_ceil<uint64_t>(window) / 2 + 1)});
}

// In float64, as TensorFlow computes it.
Values lower_spectrogram(const LowerContext& context) {
  const Value channels = cast(transpose(context.input()), float64);
  const int64_t stride = std::min<int64_t>(context.attr<int64_t>("stride"), INT32_MAX);
  const Value spectra = spectral::stft(channels, context.attr<int64_t>("window_size"), stride);
  const Value power = cast(square(real(spectra)) + square(imag(spectra)), float32);
  return {context.attr<bool>("magnitude_squared") ? power : sqrt(power)};
}

void mfcc_shape(ShapeContext& context) {
  const Shape spectrogram = with_rank(context.input_shape(0), 3, "the spectrogram");
  with_rank(context.input_shape(1), 0, "the sample rate");
  const int64_t channels = context.attr<int64_t>("filterbank_channel_count");
  const int64_t coefficients = context.attr<int64_t>("dct_coefficient_count");
  require(coefficients >= 1 && coefficients <= channels && channels <= kMostMelChannels,
          "cannot make {} coefficients from {} filterbank channels", coefficients, channels);
  const float low = context.attr<float>("lower_frequency_limit"), high = context.attr<float>("upper_frequency_limit");
  require(low >= 0 && low < high, "the frequency limits {} and {} are not a range", low, high);
  require(spectrogram[2] < 0 || spectrogram[2] >= 2, "the spectrogram needs at least 2 frequencies");
  context.set_output({spectrogram[0], spectrogram[1], coefficients});
}

double mel(double hertz) { return 1127 * std::log1p(hertz / 700); }

// [frequencies, channels]: triangles, evenly spaced in mel, each reaching from one neighbour's peak to the other's.
Tensor mel_filterbank(const NodeView& context, int64_t frequencies, int64_t channels) {
  const int64_t sample_rate = *context.integer(1);
  const double low = context.attr<float>("lower_frequency_limit"), high = context.attr<float>("upper_frequency_limit");
  const double hertz_per_bin = 0.5 * static_cast<double>(sample_rate) / static_cast<double>(frequencies - 1);
  require(sample_rate > 0 && high / hertz_per_bin < static_cast<double>(frequencies),
          "audio sampled at {} Hz has no frequencies up to the upper_frequency_limit {}", sample_rate, high);
  const double spacing = (mel(high) - mel(low)) / static_cast<double>(channels + 1);
  Tensor weights(float64, {frequencies, channels});
  const auto last = static_cast<int64_t>(high / hertz_per_bin);
  for (auto bin = static_cast<int64_t>(1.5 + low / hertz_per_bin); bin <= last; ++bin) {
    const double place = (mel(static_cast<double>(bin) * hertz_per_bin) - mel(low)) / spacing;
    for (int64_t channel = 0; channel < channels; ++channel) {
      weights.values<double>()[bin * channels + channel] =
          std::max(0.0, 1 - std::abs(place - static_cast<double>(channel + 1)));
    }
  }
  return weights;
}

// [channels, coefficients]: the discrete cosine transform of type II.
Tensor cosine_basis(int64_t channels, int64_t coefficients) {
  Tensor basis(float64, {channels, coefficients});
  const auto count = static_cast<double>(channels);
  double* next = basis.values<double>().data();
  for (double channel = 0.5; channel < count; ++channel) {
    for (int k = 0; k < coefficients; ++k)
      *next++ = std::sqrt(2 / count) * std::cos(k * channel * std::numbers::pi / count);
  }
  return basis;
}

Values lower_mfcc(const LowerContext& context) {
  constexpr double kQuietest = 1e-12;  // Keeps the logarithm of silence finite.
  const int64_t frequencies = context.input_shape(0)[2], channels = context.attr<int64_t>("filterbank_channel_count");
  const Value magnitudes = sqrt(cast(reshape(context.input(0), Shape{-1, frequencies}), float64));
  const Value energies = log(maximum(matmul(magnitudes, mel_filterbank(context, frequencies, channels)), kQuietest));
  const Value cepstrum = matmul(energies, cosine_basis(channels, context.output_shape()[2]));
  return {reshape(cast(cepstrum, float32), context.output_shape())};
}

}  // namespace

void register_audio_ops(OpRegistry& registry) {
  registry.add({.signature = "DecodeWav(contents: string) -> (audio: float32, sample_rate: int32)",
                .attrs = {{"desired_channels", -1}, {"desired_samples", -1}},
                .shape = wav_shape,
                .gradient = no_gradient});
  registry.add({.signature = "EncodeWav(audio: float32, sample_rate: int32) -> (contents: string)",
                .shape = encoded_wav_shape,
                .gradient = no_gradient});
  // These two are fixed preprocessing, and TensorFlow does not differentiate them either.
  registry.add({.signature = "AudioSpectrogram(input: float32) -> (spectrogram: float32)",
                .attrs = {{"window_size", Attr()}, {"stride", Attr()}, {"magnitude_squared", false}},
                .shape = spectrogram_shape,
                .gradient = no_gradient,
                .lower = lower_spectrogram});
  registry.add({.signature = "Mfcc(spectrogram: float32, const sample_rate: int32) -> (output: float32)",
                .attrs = {{"upper_frequency_limit", 4000.0},
                          {"lower_frequency_limit", 20.0},
                          {"filterbank_channel_count", 40},
                          {"dct_coefficient_count", 13}},
                .shape = mfcc_shape,
                .gradient = no_gradient,
                .lower = lower_mfcc});
}

}  // namespace engine::internal
