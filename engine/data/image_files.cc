// Reading and writing image files without a graph.
#include "engine/image_files.h"

#include <strings.h>

#include "engine/codecs/image.h"
#include "engine/core/fail.h"
#include "engine/core/files.h"

namespace engine::image {

using internal::about;

Tensor parse_image(std::string_view bytes, int channels, std::optional<DType> dtype) {
  return internal::decode_image(bytes,
                                {.channels = channels, .dtype = dtype, .upright = true, .keep_grey_alpha = false});
}

Tensor read_image(const std::string& path, int channels, std::optional<DType> dtype) {
  const std::string bytes = internal::read_bytes(path);
  Tensor image;
  about(path, [&] { image = parse_image(bytes, channels, dtype); });
  return image;
}

std::string to_png(const Tensor& image, const PngOptions& options) {
  return internal::encode_png(image, options.compression);
}

std::string to_jpeg(const Tensor& image, const JpegOptions& options) {
  return internal::encode_jpeg(image, {.quality = options.quality,
                                       .progressive = options.progressive,
                                       .optimize_size = options.optimize_size,
                                       .chroma_downsampling = options.chroma_downsampling});
}

void write_image(const Tensor& image, const std::string& path) {
  const auto ends_in = [&](std::string_view ending) {
    return path.size() >= ending.size() && strcasecmp(&path[path.size() - ending.size()], ending.data()) == 0;
  };
  std::string bytes;
  about(path, [&] {
    internal::require(ends_in(".png") || ends_in(".jpg") || ends_in(".jpeg"),
                      "the name must end in .png, .jpg or .jpeg");
    bytes = ends_in(".png") ? to_png(image) : to_jpeg(image);
  });
  internal::write_bytes(path, {bytes});
}

}  // namespace engine::image
