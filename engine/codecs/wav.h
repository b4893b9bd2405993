// WAV files in memory.
#pragma once

#include <string>
#include <string_view>

#include "engine/tensor.h"

namespace engine::internal {

// 16-bit PCM from float32 [frames, channels]. Samples are clipped to [-1, 1], and NaN is silence.
std::string encode_wav(const Tensor& samples, float sample_rate);

// Such as "1.5 s, 2 channels, 44100 Hz"; just the size, unless the file has the plain 44-byte header.
std::string describe_wav(std::string_view file);

}  // namespace engine::internal
