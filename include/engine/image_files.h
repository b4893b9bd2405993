// PNG and JPEG files. An image is a tensor of shape [height, width, channels]: grey (1), RGB (3) or RGBA (4).
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/operand.h"

namespace engine::image {

/// The options of `to_png` and `encode_png`.
struct PngOptions {
  /// From 0 (fastest) to 9 (smallest), or -1 for zlib's default.
  int compression = -1;
  /// For `encode_png`.
  std::string name = {};
};

/// The options of `to_jpeg` and `encode_jpeg`.
struct JpegOptions {
  /// From 0 to 100.
  int quality = 95;
  bool progressive = false;
  /// Spends time to make the file smaller, with the same pixels.
  bool optimize_size = false;
  /// Stores colour at half the resolution.
  bool chroma_downsampling = true;
  /// For `encode_jpeg`.
  std::string name = {};
};

// Plain functions, which need no graph.

/// Decodes a PNG or JPEG file, converting it to 1, 3 or 4 `channels`. With 0, grey stays grey, and an alpha channel or
/// a transparent palette gives RGBA. A photo is turned upright by its EXIF tag. The type is uint8, or uint16 for a file
/// of over 8 bits, unless `dtype` is one of those or float32, from 0 to 1. A file that has lost pixels is an error.
Tensor read_image(const std::string& path, int channels = 0, std::optional<DType> dtype = {});
/// The same for a file in memory.
Tensor parse_image(std::string_view bytes, int channels = 0, std::optional<DType> dtype = {});

/// The bytes of a PNG file. The image may also be uint16, or have the two channels grey and alpha.
std::string to_png(const Tensor& image, const PngOptions& options = {});
/// The bytes of a JPEG file, for a grey or RGB image.
std::string to_jpeg(const Tensor& image, const JpegOptions& options = {});
/// Writes the format that the path's ending names: .png, .jpg or .jpeg.
void write_image(const Tensor& image, const std::string& path);

// Graph ops, between images and string scalars. As in TensorFlow, each decoder reads both formats, and gives the
// rows as they are stored, whatever an EXIF tag says.

/// The options of `decode_image` and `decode_png`.
struct DecodeOptions {
  /// As for `read_image`, save that with 0 a PNG of grey and alpha keeps its two channels.
  int channels = 0;
  /// uint16 keeps the depth of a 16-bit PNG. `decode_image` also gives float32, from 0 to 1.
  DType dtype = uint8;
  std::string name = {};
};

/// Decodes a file of either format.
Value decode_image(const Operand& contents, const DecodeOptions& options = {});
/// Decodes a PNG file.
Value decode_png(const Operand& contents, const DecodeOptions& options = {});

/// The options of `decode_jpeg`.
struct DecodeJpegOptions {
  int channels = 0;
  /// 2, 4 or 8 shrinks the image that many times, which is quicker than decoding it whole.
  int ratio = 1;
  std::string name = {};
};

/// Decodes a JPEG file.
Value decode_jpeg(const Operand& contents, const DecodeJpegOptions& options = {});

/// Encodes an image, or each image of a batch.
Value encode_png(const Operand& image, const PngOptions& options = {});
/// Encodes a grey or RGB image.
Value encode_jpeg(const Operand& image, const JpegOptions& options = {});

}  // namespace engine::image
