// Kernels that decode and encode WAV files and compute spectrograms.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "engine/codecs/wav.h"
#include "engine/device/kernel.h"

namespace engine::internal {
namespace {

template <class T>
T number_at(std::string_view bytes, size_t offset) {
  T number = 0;
  require(offset + sizeof number <= bytes.size(), "the WAV file is cut short");
  std::memcpy(&number, bytes.data() + offset, sizeof number);
  return number;
}

// After a header, the file is a list of chunks: a name, a size, and that many bytes, padded to an even number.
std::string_view wav_chunk(std::string_view file, std::string_view name) {
  require(file.size() >= 12 && file.starts_with("RIFF") && file.substr(8, 4) == "WAVE", "this is not a WAV file");
  for (size_t at = 12;;) {
    const size_t size = number_at<uint32_t>(file, at + 4);
    require(size <= file.size() - at - 8, "the WAV file is cut short");
    if (file.substr(at, 4) == name) return file.substr(at + 8, size);
    at += 8 + size + size % 2;
  }
}

TensorKernel prepare_encode_wav(KernelSetup& /*setup*/) {
  return [](std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    outputs[0] = encode_wav(inputs[0], inputs[1].item<float>());
  };
}

TensorKernel prepare_decode_wav(KernelSetup& setup) {
  return [desired = setup.output_shape(0)](std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    const std::string& file = inputs[0].values<std::string>()[0];
    const std::string_view format = wav_chunk(file, "fmt "), data = wav_chunk(file, "data");
    const int64_t stored_channels = number_at<uint16_t>(format, 2);
    require(number_at<uint16_t>(format, 0) == 1 && number_at<uint16_t>(format, 14) == 16 && stored_channels > 0,
            "only WAV files of 16-bit PCM samples can be decoded");
    const int64_t stored_samples = std::ssize(data) / 2 / stored_channels;
    const int64_t samples = desired[0] < 0 ? stored_samples : desired[0];
    const int64_t channels = desired[1] < 0 ? stored_channels : desired[1];
    // Missing samples are silent, and missing channels repeat the last.
    outputs[0] = Tensor(float32, {samples, channels});
    float* audio = outputs[0].values<float>().data();
    for (int64_t sample = 0; sample < std::min(samples, stored_samples); ++sample) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int64_t stored = sample * stored_channels + std::min(channel, stored_channels - 1);
        *audio++ = static_cast<float>(number_at<int16_t>(data, 2 * stored)) / 32768;
      }
    }
    outputs[1] = Tensor(number_at<int32_t>(format, 4));
  };
}

// The fast Fourier transform of a power of two of points, in place, with real and imaginary parts apart to vectorize.
class Fourier {
 public:
  explicit Fourier(int64_t size) : reversed_(size), cosines_(size), sines_(size) {
    for (int64_t i = 1; i < size; ++i) reversed_[i] = reversed_[i / 2] / 2 + i % 2 * (size / 2);
    for (int64_t half = 1; half < size; half *= 2) {
      for (int64_t k = 0; k < half; ++k) {
        const double angle = -std::numbers::pi * static_cast<double>(k) / static_cast<double>(half);
        cosines_[half + k] = std::cos(angle);
        sines_[half + k] = std::sin(angle);
      }
    }
  }

  int64_t size() const { return std::ssize(reversed_); }
  // Where transform() expects a point.
  int64_t slot(int64_t point) const { return reversed_[point]; }

  void transform(double* real, double* imaginary) const {
    for (int64_t half = 1; half < size(); half *= 2) {
      const double *cosine = &cosines_[half], *sine = &sines_[half];
      for (int64_t first = 0; first < size(); first += 2 * half) {
        double *x = real + first, *y = imaginary + first;
#pragma omp simd
        for (int64_t k = 0; k < half; ++k) {
          const double turned_x = x[half + k] * cosine[k] - y[half + k] * sine[k];
          const double turned_y = x[half + k] * sine[k] + y[half + k] * cosine[k];
          x[half + k] = x[k] - turned_x;
          y[half + k] = y[k] - turned_y;
          x[k] += turned_x;
          y[k] += turned_y;
        }
      }
    }
  }

 private:
  std::vector<int64_t> reversed_;
  std::vector<double> cosines_, sines_;  // Those of the pass that joins runs of n points start at n.
};

Kernel prepare_spectrogram(KernelSetup& setup) {
  const int64_t channels = setup.output_shape()[0], frames = setup.output_shape()[1], bins = setup.output_shape()[2];
  const int64_t stride = setup.attr<int64_t>("stride");
  const bool squared = setup.attr<bool>("magnitude_squared");
  std::vector<double> hann(setup.attr<int64_t>("window_size"));
  for (size_t i = 0; i < hann.size(); ++i) {
    hann[i] = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(hann.size()));
  }
  const Fourier fourier(2 * (bins - 1));
  setup.reserve_scratch(setup.threads() * 2 * fourier.size() * sizeof(double));
  return [=](const KernelCall& call) {
    const int64_t points = fourier.size();
    call.pool().parallel_for(
        channels * frames, 8.0 * static_cast<double>(points), [&](int64_t begin, int64_t end, int shard) {
          double* real = call.scratch<double>() + 2 * points * shard;
          double* imaginary = real + points;
          for (int64_t row = begin; row < end; ++row) {
            const float* samples = call.input<float>(0) + row % frames * stride * channels + row / frames;
            std::fill_n(real, 2 * points, 0.0);
            for (int64_t i = 0; i < std::ssize(hann); ++i) real[fourier.slot(i)] = samples[i * channels] * hann[i];
            fourier.transform(real, imaginary);
            for (int64_t bin = 0; bin < bins; ++bin) {
              const auto power = static_cast<float>(real[bin] * real[bin] + imaginary[bin] * imaginary[bin]);
              call.output<float>()[row * bins + bin] = squared ? power : std::sqrt(power);
            }
          }
        });
  };
}

}  // namespace

void register_audio_kernels(KernelTable& table) {
  table.add({.op = "DecodeWav", .prepare_tensors = prepare_decode_wav});
  table.add({.op = "EncodeWav", .prepare_tensors = prepare_encode_wav});
  table.add({.op = "AudioSpectrogram", .prepare = prepare_spectrogram});
}

}  // namespace engine::internal
