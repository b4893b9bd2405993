// Telling image formats apart, and converting the depth of what they give.
#include <utility>

#include "engine/codecs/decoders.h"

namespace engine::internal {
namespace {

Tensor with_depth(const Tensor& image, DType dtype) {
  if (image.dtype() == dtype) return image;
  Tensor result = image.cast(dtype);
  if (dtype == uint16) {
    for (uint16_t& value : result.values<uint16_t>()) value *= UINT16_MAX / UINT8_MAX;
  } else {
    const float white = image.dtype() == uint8 ? UINT8_MAX : UINT16_MAX;
    for (float& value : result.values<float>()) value /= white;
  }
  return result;
}

[[noreturn]] void refuse_format(std::string_view file) {
  constexpr std::pair<std::string_view, std::string_view> kOthers[] = {
      {"GIF8", "GIF"}, {"BM", "BMP"}, {"II*", "TIFF"}, {{"MM\0*", 4}, "TIFF"}};
  std::string_view format = file.starts_with("RIFF") && file.find("WEBP") == 8 ? "WebP" : "";
  for (const auto& [magic, name] : kOthers) {
    if (file.starts_with(magic)) format = name;
  }
  if (!format.empty()) fail(ErrorCode::unimplemented, "the image is a {} file; convert it to PNG or JPEG", format);
  if (file.empty()) fail(ErrorCode::data_loss, "the image file is empty");
  fail("this is not a PNG or JPEG file");
}

}  // namespace

void check_decoding(const DecodeSettings& settings) {
  const int64_t channels = settings.channels, ratio = settings.ratio;
  require(channels == 0 || channels == 1 || channels == 3 || channels == 4, "channels must be 0, 1, 3 or 4, not {}",
          channels);
  require(ratio == 1 || ratio == 2 || ratio == 4 || ratio == 8, "ratio must be 1, 2, 4 or 8, not {}", ratio);
  const DType dtype = settings.dtype.value_or(uint8);
  require(dtype == uint8 || dtype == uint16 || dtype == float32, "dtype must be uint8, uint16 or float32, not {}",
          dtype);
}

void check_pixel_count(int64_t height, int64_t width) {
  constexpr int64_t kMostPixels = int64_t{1} << 28;
  if (height * width <= kMostPixels) return;
  fail(ErrorCode::resource_exhausted, "the image is {} by {} pixels, and the limit is {} in all", width, height,
       kMostPixels);
}

Tensor decode_image(std::string_view file, const DecodeSettings& settings) {
  check_decoding(settings);
  const bool is_jpeg = file.starts_with("\xff\xd8");
  if (!is_jpeg && !file.starts_with("\x89PNG")) refuse_format(file);
  require(is_jpeg || settings.ratio == 1, "only a JPEG file can be decoded with the ratio {}, and this is a PNG file",
          settings.ratio);
  const auto [image, exif] = is_jpeg ? decode_jpeg(file, settings) : decode_png(file, settings);
  return with_depth(settings.upright ? turn_upright(image, exif) : image, settings.dtype.value_or(image.dtype()));
}

}  // namespace engine::internal
