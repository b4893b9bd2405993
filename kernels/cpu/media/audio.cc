// Kernels that decode and encode WAV files.
#include <algorithm>
#include <cstring>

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

}  // namespace

void register_audio_kernels(KernelTable& table) {
  table.add({.op = "DecodeWav", .prepare_tensors = prepare_decode_wav});
  table.add({.op = "EncodeWav", .prepare_tensors = prepare_encode_wav});
}

}  // namespace engine::internal
