// The header and samples of a WAV file.
#include "engine/codecs/wav.h"

#include <cmath>
#include <cstring>

#include "engine/core/convert.h"
#include "engine/core/fail.h"

namespace engine::internal {
namespace {

struct Header {
  char riff[4] = {'R', 'I', 'F', 'F'};
  uint32_t riff_bytes = 0;
  char wave_format[8] = {'W', 'A', 'V', 'E', 'f', 'm', 't', ' '};
  uint32_t format_bytes = 16;
  uint16_t encoding = 1;  // PCM.
  uint16_t channels = 0;
  uint32_t sample_rate = 0, bytes_per_second = 0;
  uint16_t bytes_per_frame = 0, bits_per_sample = 16;
  char data[4] = {'d', 'a', 't', 'a'};
  uint32_t data_bytes = 0;
};
static_assert(sizeof(Header) == 44);

}  // namespace

std::string encode_wav(const Tensor& samples, float sample_rate) {
  const Shape& shape = samples.shape();
  require(shape.rank() == 2 && shape[1] >= 1 && shape[1] <= 1024 && samples.size() < INT32_MAX / 2,
          "a WAV file has the shape [frames, channels], with 1 to 1024 channels and under 2^30 samples, not {}", shape);
  require(sample_rate >= 1 && sample_rate <= 1e6, "the sample rate must be from 1 to 1000000, not {}", sample_rate);
  Header header;
  header.channels = static_cast<uint16_t>(shape[1]);
  header.sample_rate = std::lround(sample_rate);
  header.bytes_per_frame = header.channels * sizeof(int16_t);
  header.bytes_per_second = header.sample_rate * header.bytes_per_frame;
  header.data_bytes = samples.size() * sizeof(int16_t);
  header.riff_bytes = sizeof header - offsetof(Header, wave_format) + header.data_bytes;
  std::string file(reinterpret_cast<const char*>(&header), sizeof header);
  for (const float sample : samples.values<float>()) {
    const auto level = convert<int16_t>(std::round(sample * 32768));
    file.append(reinterpret_cast<const char*>(&level), sizeof level);
  }
  return file;
}

std::string describe_wav(std::string_view file) {
  Header header;
  if (file.size() >= sizeof header) std::memcpy(&header, file.data(), sizeof header);
  if (header.bytes_per_second == 0 || std::string_view(header.data, 4) != "data") return text("{} bytes", file.size());
  return text("{:.3g} s, {} channel{}, {} Hz", static_cast<double>(header.data_bytes) / header.bytes_per_second,
              header.channels, header.channels == 1 ? "" : "s", header.sample_rate);
}

}  // namespace engine::internal
