// PNG files, through libpng. Its simplified interface is not used, since that corrects for gamma and so changes values.
#include <png.h>

#include <new>

#include "engine/codecs/decoders.h"

namespace engine::internal {
namespace {

// libpng's state for one file.
struct Png {
  enum Direction { kRead, kWrite };

  explicit Png(Direction chosen)
      : direction(chosen),
        guard(chosen == kRead ? ErrorCode::data_loss : ErrorCode::invalid_argument,
              chosen == kRead ? "the PNG file is damaged" : "cannot encode the image as PNG") {
    const png_error_ptr on_error = [](png_structp failed, const char* message) { of(failed).guard.jump(message); };
    const png_error_ptr on_warning = [](png_structp warned, const char* message) { of(warned).warn(message); };
    const auto create = direction == kRead ? png_create_read_struct : png_create_write_struct;
    guard.run([&] { png = create(PNG_LIBPNG_VER_STRING, this, on_error, on_warning); });
    info = png_create_info_struct(png);
    if (info == nullptr) {
      destroy();
      throw std::bad_alloc();
    }
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // check_pixel_count is the limit.
  }
  Png(const Png&) = delete;
  ~Png() { destroy(); }

  static Png& of(png_structp png) { return *static_cast<Png*>(png_get_error_ptr(png)); }

  // The library drops a damaged chunk that is optional, and carries on. Only these two warnings concern the pixels.
  void warn(std::string_view message) {
    if (message == "tRNS: CRC error") has_lost_transparency = true;
    // A fault that shows only after the last row, such as a wrong checksum of the unpacked bytes.
    const bool is_surplus = message.ends_with("Too much image data") || message.ends_with("Extra compressed data");
    if (message.starts_with("IDAT: ") && !is_surplus) guard.jump(message);
  }

  void destroy() {
    direction == kRead ? png_destroy_read_struct(&png, &info, nullptr) : png_destroy_write_struct(&png, &info);
  }

  const Direction direction;
  JumpGuard guard;
  png_structp png = nullptr;
  png_infop info = nullptr;
  bool has_lost_transparency = false;
};

void take_bytes(png_structp png, png_bytep out, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) png_error(png, "it is cut short");
  rest.remove_prefix(rest.copy(reinterpret_cast<char*>(out), count));
}

void append_bytes(png_structp png, png_bytep bytes, size_t count) {
  try {
    static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<const char*>(bytes), count);
    return;
  } catch (const std::bad_alloc&) {
    // Reported below, since a jump must not leave a handler.
  }
  png_error(png, "out of memory");
}

void request_conversions(png_structp png, png_infop info, const DecodeSettings& settings) {
  const int type = png_get_color_type(png, info);
  const bool has_color = (type & PNG_COLOR_MASK_COLOR) != 0, has_alpha = (type & PNG_COLOR_MASK_ALPHA) != 0;
  const bool has_transparency = png_get_valid(png, info, PNG_INFO_tRNS) != 0;
  int64_t channels = settings.channels;
  if (channels == 0) {
    channels = type != PNG_COLOR_TYPE_PALETTE ? png_get_channels(png, info) : has_transparency ? 4 : 3;
    if (channels == 2 && !settings.keep_grey_alpha) channels = 4;
  }
  const bool wants_alpha = channels % 2 == 0 || (settings.channels == 0 && type == PNG_COLOR_TYPE_PALETTE);
  if (wants_alpha && !has_alpha && Png::of(png).has_lost_transparency) png_error(png, "tRNS: CRC error");
  png_set_expand(png);  // Palettes, depths under 8, and transparent colours.
  if (channels % 2 == 1) png_set_strip_alpha(png);
  if (channels % 2 == 0 && !has_alpha && !has_transparency) png_set_add_alpha(png, UINT16_MAX, PNG_FILLER_AFTER);
  if (channels >= 3 && !has_color) png_set_gray_to_rgb(png);
  // The weights of red and green in JPEG's brightness. If the file states its gamma, they apply to linear light.
  if (channels < 3 && has_color) png_set_rgb_to_gray_fixed(png, PNG_ERROR_ACTION_NONE, 29900, 58700);
  settings.dtype == uint8 ? png_set_strip_16(png) : png_set_swap(png);
}

// Reads on past the pixels, where the EXIF data may be too.
std::string read_exif(Png& reader) {
  try {
    reader.guard.run([&] { png_read_end(reader.png, reader.info); });
  } catch (const Error&) {
    // Every pixel has passed its checksums by now.
  }
  png_uint_32 size = 0;
  png_bytep exif = nullptr;
  png_get_eXIf_1(reader.png, reader.info, &size, &exif);
  return {exif, exif + size};
}

}  // namespace

Decoded decode_png(std::string_view file, const DecodeSettings& settings) {
  Png reader(Png::kRead);
  png_structp png = reader.png;
  png_infop info = reader.info;
  std::string_view rest = file;
  reader.guard.run([&] {
    png_set_read_fn(png, &rest, take_bytes);
    // Of the optional chunks, only those that decide the orientation or the grey of a colour are parsed.
    constexpr png_byte kParsed[] = "eXIf\0gAMA\0sBIT\0sRGB";
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, kParsed, sizeof kParsed / 5);
    png_set_option(png, PNG_MAXIMUM_INFLATE_WINDOW, PNG_OPTION_ON);  // Some writers state too small a window.
    png_read_info(png, info);
  });
  const int64_t height = png_get_image_height(png, info), width = png_get_image_width(png, info);
  check_pixel_count(height, width);
  constexpr size_t kBestDeflateRatio = 1032;
  if (png_get_rowbytes(png, info) * height / kBestDeflateRatio > file.size()) {
    reader.guard.refuse(text("it is cut short: {} bytes cannot hold {} by {} pixels", file.size(), width, height));
  }

  int passes = 0;
  reader.guard.run([&] {
    request_conversions(png, info, settings);
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  });
  Tensor image(png_get_bit_depth(png, info) == 16 ? uint16 : uint8, {height, width, png_get_channels(png, info)});
  const size_t row_bytes = image.byte_size() / height;
  reader.guard.run([&] {
    for (int64_t row = 0; row < passes * height; ++row) {
      png_read_row(png, static_cast<png_bytep>(image.data()) + row % height * row_bytes, nullptr);
    }
  });
  return {image, read_exif(reader)};
}

void check_png(const Shape& shape, int64_t compression) {
  require(shape.is_compatible_with({-1, -1, -1}) && shape[0] != 0 && shape[1] != 0 && shape[2] != 0 && shape[2] <= 4 &&
              shape[0] <= INT32_MAX && shape[1] <= INT32_MAX,
          "a PNG has the shape [height, width, channels], with at least one pixel and 1 to 4 channels, not {}", shape);
  require(compression >= -1 && compression <= 9, "compression must be from -1 to 9, not {}", compression);
}

std::string encode_png(const Tensor& image, int64_t compression) {
  constexpr int kTypes[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA};
  const Shape& shape = image.shape();
  require(image.dtype() == uint8 || image.dtype() == uint16, "a PNG holds uint8 or uint16, not {}", image.dtype());
  check_png(shape, compression);
  const size_t row_bytes = image.byte_size() / shape[0];
  std::string file;
  Png writer(Png::kWrite);
  writer.guard.run([&] {
    png_set_write_fn(writer.png, &file, append_bytes, [](png_structp) {});
    png_set_compression_level(writer.png, static_cast<int>(compression));
    png_set_IHDR(writer.png, writer.info, shape[1], shape[0], image.dtype() == uint8 ? 8 : 16, kTypes[shape[2] - 1],
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(writer.png, writer.info);
    png_set_swap(writer.png);
    for (int64_t row = 0; row < shape[0]; ++row) {
      png_write_row(writer.png, static_cast<png_const_bytep>(image.data()) + row * row_bytes);
    }
    png_write_end(writer.png, nullptr);
  });
  return file;
}

}  // namespace engine::internal
