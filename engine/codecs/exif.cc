// Turning a photo upright by the orientation in its EXIF data.
#include <cstring>

#include "engine/codecs/decoders.h"

namespace engine::internal {
namespace {

// EXIF data is laid out as a TIFF file: the byte order, 42, and the offset of a counted list of entries. An entry has
// a tag, a type, a count and a value.
uint32_t orientation_in(std::string_view exif) {
  constexpr uint32_t kOrientationTag = 0x112, kLongType = 4, kEntryBytes = 12;
  const bool is_big_endian = exif.starts_with("MM");
  const auto number_at = [&](size_t offset, size_t width) {
    uint32_t number = 0;
    for (size_t i = 0; i < width && offset + width <= exif.size(); ++i) {
      number = number << 8 | static_cast<uint8_t>(exif[offset + (is_big_endian ? i : width - 1 - i)]);
    }
    return number;
  };
  if (number_at(2, 2) != 42) return 0;
  const size_t list = number_at(4, 4);
  for (size_t i = 0, count = number_at(list, 2); i < count; ++i) {
    const size_t entry = list + 2 + i * kEntryBytes;
    if (number_at(entry, 2) == kOrientationTag)
      return number_at(entry + 8, number_at(entry + 2, 2) == kLongType ? 4 : 2);
  }
  return 0;
}

}  // namespace

Tensor turn_upright(const Tensor& image, std::string_view exif) {
  const uint32_t orientation = orientation_in(exif);
  if (orientation < 2 || orientation > 8) return image;
  // The stored rows and columns are reversed first, and then exchanged.
  const bool reverses_rows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool reverses_columns = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool transposes = orientation >= 5;

  const int64_t height = image.shape()[0], width = image.shape()[1];
  const size_t pixel_bytes = image.byte_size() / (height * width);
  Tensor upright =
      Tensor::uninitialized(image.dtype(), transposes ? Shape{width, height, image.shape()[2]} : image.shape());
  const auto* pixel = static_cast<const std::byte*>(image.data());
  for (int64_t row = 0; row < height; ++row) {
    for (int64_t column = 0; column < width; ++column, pixel += pixel_bytes) {
      const int64_t y = reverses_rows ? height - 1 - row : row, x = reverses_columns ? width - 1 - column : column;
      const int64_t place = transposes ? x * height + y : y * width + x;
      std::memcpy(static_cast<std::byte*>(upright.data()) + place * pixel_bytes, pixel, pixel_bytes);
    }
  }
  return upright;
}

}  // namespace engine::internal
