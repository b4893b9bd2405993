// Image files in memory. An image is a uint8 tensor of shape [height, width, channels].
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "engine/tensor.h"

namespace engine::internal {

struct DecodeSettings {
  int64_t channels = 0;  // 0 means those of the file.
  // Or uint16, or float32 from 0 to 1. Left empty, it is the narrower of uint8 and uint16 that holds the file's bits.
  std::optional<DType> dtype = uint8;
  // Whether to turn the image as its EXIF orientation says, which TensorFlow does not.
  bool upright = false;
  // Whether a PNG of grey and alpha has two channels of its own, and not four.
  bool keep_grey_alpha = true;
  // For JPEG. The defaults give the pixels that TensorFlow gives.
  int64_t ratio = 1;
  bool fancy_upscaling = true;
  bool accurate_dct = false;
};

struct JpegSettings {
  int64_t quality = 95;
  bool progressive = false;
  bool optimize_size = false;
  bool chroma_downsampling = true;
  bool density_per_cm = false;  // Or else per inch.
  int64_t x_density = 300, y_density = 300;
  std::string xmp_metadata;
};

// The checks that the functions below begin with, for shape rules: a shape may be partly unknown.
void check_decoding(const DecodeSettings& settings);
void check_png(const Shape& shape, int64_t compression);
void check_jpeg(const Shape& shape, const JpegSettings& settings);

// A PNG or a JPEG file.
Tensor decode_image(std::string_view file, const DecodeSettings& settings);

// The channels are grey, grey and alpha, RGB or RGBA. The image may also be uint16.
std::string encode_png(const Tensor& image, int64_t compression = -1);
// The channels are grey or RGB.
std::string encode_jpeg(const Tensor& image, const JpegSettings& settings);

// A looping animation of [frames, height, width, channels], with 1, 3 or 4 channels; alpha is dropped. A frame of up to
// 256 colours is exact.
std::string encode_gif(const Tensor& frames, float frames_per_second);

}  // namespace engine::internal
