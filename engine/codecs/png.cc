// PNG files, through libpng.
#include <png.h>

#include "engine/codecs/image.h"
#include "engine/core/fail.h"

namespace engine::internal {

std::string encode_png(const Tensor& image) {
  constexpr png_uint_32 kFormats[] = {PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB, PNG_FORMAT_RGBA};
  const Shape& shape = image.shape();
  require(shape.rank() == 3 && image.size() > 0 && shape[2] <= 4 && image.size() <= INT32_MAX / 2,
          "a PNG has the shape [height, width, channels], with 1 to 4 channels and 1 to 2^30 values, not {}", shape);
  png_image png = {.version = PNG_IMAGE_VERSION,
                   .width = static_cast<png_uint_32>(shape[1]),
                   .height = static_cast<png_uint_32>(shape[0]),
                   .format = kFormats[shape[2] - 1]};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string file(size, 0);
  if (png_image_write_to_memory(&png, file.data(), &size, 0, image.values<uint8_t>().data(), 0, nullptr) == 0) {
    fail("cannot encode an image of shape {} as PNG: {}", shape, std::string_view(png.message));
  }
  return file.substr(0, size);
}

}  // namespace engine::internal
