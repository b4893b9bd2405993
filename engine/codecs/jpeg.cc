// JPEG files, through libjpeg-turbo.
#include <algorithm>
#include <cstdio>
#include <span>

#include "engine/codecs/decoders.h"

// These need <cstdio> first, and this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace engine::internal {
namespace {

// After any other warning, the library carries on with made-up pixels.
bool leaves_pixels_whole(j_common_ptr warned) {
  switch (warned->err->msg_code) {
    case JWRN_ADOBE_XFORM:
    case JWRN_EXTRANEOUS_DATA:
    case JWRN_JFIF_MAJOR:
    case JWRN_NOT_SEQUENTIAL: return true;
    // The end marker is missing. If bits are too, Huffman decoding warns again, but arithmetic decoding does not.
    case JWRN_JPEG_EOF: return !reinterpret_cast<j_decompress_ptr>(warned)->arith_code;
    default: return false;
  }
}

// libjpeg's state for one file.
template <class Info>
struct Jpeg {
  Jpeg(ErrorCode code, std::string_view subject) : guard(code, subject) {
    info.err = jpeg_std_error(&errors);
    info.client_data = &guard;
    errors.error_exit = [](j_common_ptr failed) {
      char message[JMSG_LENGTH_MAX];
      failed->err->format_message(failed, message);
      static_cast<JumpGuard*>(failed->client_data)->jump(message);
    };
    errors.emit_message = [](j_common_ptr warned, int level) {
      if (level < 0 && !leaves_pixels_whole(warned)) warned->err->error_exit(warned);
    };
  }
  Jpeg(const Jpeg&) = delete;
  ~Jpeg() { jpeg_destroy(reinterpret_cast<j_common_ptr>(&info)); }

  JumpGuard guard;
  jpeg_error_mgr errors = {};
  Info info = {};
};

// Each scan of a few bytes costs a pass over the whole image. Real files have about ten.
void limit_scans(j_common_ptr common) {
  if (reinterpret_cast<j_decompress_ptr>(common)->input_scan_number <= 500) return;
  static_cast<JumpGuard*>(common->client_data)->jump("it has over 500 scans");
}

// Lossless coding has no blocks, and so no quantization.
bool is_lossless(const jpeg_decompress_struct& info) { return info.comp_info->DCT_h_scaled_size == 1; }

// The library gives no warning for a file that ends properly, but before some of its scans.
bool has_all_scans(const jpeg_decompress_struct& info) {
  for (int i = 0; i < info.num_components; ++i) {
    if (info.comp_info[i].quant_table == nullptr) return false;
    if (info.progressive_mode && std::ranges::count(info.coef_bits[i], 0) != DCTSIZE2) return false;
  }
  return true;
}

// The library has a function for each width of samples.
void read_row(jpeg_decompress_struct& info, void* row) {
  if (info.data_precision <= 8) {
    auto* samples = static_cast<JSAMPROW>(row);
    jpeg_read_scanlines(&info, &samples, 1);
  } else if (info.data_precision <= 12) {
    auto* samples = static_cast<J12SAMPROW>(row);
    jpeg12_read_scanlines(&info, &samples, 1);
  } else {
    auto* samples = static_cast<J16SAMPROW>(row);
    jpeg16_read_scanlines(&info, &samples, 1);
  }
}

// Scales samples of `bits` bits so that white is the largest value of `dtype`.
Tensor stretched(const Tensor& image, int bits, DType dtype) {
  if (image.dtype() == dtype && bits % 8 == 0) return image;
  Tensor wide = image.cast(uint16);
  const uint32_t white = (1U << bits) - 1, new_white = dtype == uint8 ? UINT8_MAX : UINT16_MAX;
  for (uint16_t& value : wide.values<uint16_t>())
    value = (std::min<uint32_t>(value, white) * new_white + white / 2) / white;
  return wide.cast(dtype);
}

std::string exif_of(const jpeg_decompress_struct& info) {
  constexpr std::string_view kName("Exif\0\0", 6);
  for (jpeg_saved_marker_ptr marker = info.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(kName)) return std::string(data.substr(kName.size()));
  }
  return {};
}

// Adobe's files, which are nearly all, store how much of each ink is left out.
Tensor from_cmyk(const Tensor& inks, bool is_inverted, int64_t channels) {
  Tensor image = Tensor::uninitialized(uint8, {inks.shape()[0], inks.shape()[1], channels});
  const uint8_t* ink = inks.values<uint8_t>().data();
  const auto left_out = [&](int i) { return is_inverted ? ink[i] : 255 - ink[i]; };
  const std::span<uint8_t> values = image.values<uint8_t>();
  for (size_t at = 0; at < values.size(); at += channels, ink += 4) {
    uint8_t color[4] = {0, 0, 0, 255};
    for (int i = 0; i < 3; ++i) color[i] = left_out(i) * left_out(3) / 255;
    if (channels == 1) color[0] = (299 * color[0] + 587 * color[1] + 114 * color[2] + 500) / 1000;
    std::copy_n(color, channels, &values[at]);
  }
  return image;
}

// Collects the output in a string.
struct Destination : jpeg_destination_mgr {
  Destination() {
    init_destination = [](j_compress_ptr info) { grow(info); };
    empty_output_buffer = grow;
    term_destination = [](j_compress_ptr) {};
  }

  static ::boolean grow(j_compress_ptr info) {
    auto& self = *static_cast<Destination*>(info->dest);
    const size_t used = self.file.size();
    try {
      self.file.resize(std::max<size_t>(2 * used, 4096));
      self.next_output_byte = reinterpret_cast<JOCTET*>(self.file.data() + used);
      self.free_in_buffer = self.file.size() - used;
      return TRUE;
    } catch (const std::bad_alloc&) {
      // Reported below, since a jump must not leave a handler.
    }
    static_cast<JumpGuard*>(info->client_data)->jump("out of memory");
  }

  std::string file;
};

constexpr char kXmpName[] = "http://ns.adobe.com/xap/1.0/";

void configure(jpeg_compress_struct& info, const Shape& shape, const JpegSettings& settings) {
  info.image_height = shape[0];
  info.image_width = shape[1];
  info.input_components = static_cast<int>(shape[2]);
  info.in_color_space = shape[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, static_cast<int>(settings.quality), TRUE);
  info.optimize_coding = settings.optimize_size;
  info.density_unit = settings.density_per_cm ? 2 : 1;
  info.X_density = settings.x_density;
  info.Y_density = settings.y_density;
  if (!settings.chroma_downsampling) info.comp_info[0].h_samp_factor = info.comp_info[0].v_samp_factor = 1;
  if (settings.progressive) jpeg_simple_progression(&info);
}

}  // namespace

Decoded decode_jpeg(std::string_view file, const DecodeSettings& settings) {
  jpeg_progress_mgr progress = {.progress_monitor = limit_scans};
  Jpeg<jpeg_decompress_struct> reader(ErrorCode::data_loss, "cannot decode the JPEG file");
  jpeg_decompress_struct& info = reader.info;
  reader.guard.run([&] {
    jpeg_create_decompress(&info);
    info.progress = &progress;
    jpeg_mem_src(&info, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    if (settings.upright) jpeg_save_markers(&info, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(&info, TRUE);
  });
  check_pixel_count(info.image_height, info.image_width);
  // Huffman coding spends at least a bit on each block.
  if (!info.arith_code &&
      size_t{info.comp_info->width_in_blocks} * info.comp_info->height_in_blocks / 8 > file.size()) {
    reader.guard.refuse(text("it is cut short: {} bytes cannot hold {} by {} pixels", file.size(), info.image_width,
                             info.image_height));
  }

  // Now, since the ratio shrinks the blocks.
  const bool lossless = is_lossless(info);
  require(!lossless || settings.ratio == 1, "a lossless JPEG file cannot be decoded with the ratio {}", settings.ratio);

  const int64_t channels = settings.channels != 0 ? settings.channels : info.num_components == 1 ? 1 : 3;
  const bool is_cmyk = info.out_color_space == JCS_CMYK;
  if (!is_cmyk) info.out_color_space = channels == 1 ? JCS_GRAYSCALE : channels == 3 ? JCS_RGB : JCS_EXT_RGBA;
  info.scale_denom = settings.ratio;
  info.do_fancy_upsampling = settings.fancy_upscaling;
  info.dct_method = settings.accurate_dct ? JDCT_ISLOW : JDCT_IFAST;
  reader.guard.run([&] { jpeg_start_decompress(&info); });
  if (!lossless && !has_all_scans(info)) reader.guard.refuse("it is cut short: some of its scans are missing");

  const DType stored = info.data_precision <= 8 ? uint8 : uint16;
  Tensor image = Tensor::uninitialized(stored, {info.output_height, info.output_width, info.output_components});
  const size_t row_bytes = image.byte_size() / info.output_height;
  // What follows the last row has no say in the pixels, and is not read.
  reader.guard.run([&] {
    while (info.output_scanline < info.output_height) {
      read_row(info, static_cast<std::byte*>(image.data()) + info.output_scanline * row_bytes);
    }
  });
  image = stretched(image, info.data_precision, is_cmyk || settings.dtype == uint8 ? uint8 : stored);
  return {is_cmyk ? from_cmyk(image, info.saw_Adobe_marker, channels) : image, exif_of(info)};
}

void check_jpeg(const Shape& shape, const JpegSettings& settings) {
  const auto is_side = [](int64_t side) { return side != 0 && side <= JPEG_MAX_DIMENSION; };
  require((shape.is_compatible_with({-1, -1, 1}) || shape.is_compatible_with({-1, -1, 3})) && is_side(shape[0]) &&
              is_side(shape[1]),
          "a JPEG has the shape [height, width, channels], with sides of 1 to {} and 1 or 3 channels, not {}",
          JPEG_MAX_DIMENSION, shape);
  require(settings.quality >= 0 && settings.quality <= 100, "quality must be from 0 to 100, not {}", settings.quality);
  for (const int64_t density : {settings.x_density, settings.y_density}) {
    require(density >= 0 && density <= UINT16_MAX, "a density must be from 0 to 65535, not {}", density);
  }
  constexpr size_t kMostXmpBytes = UINT16_MAX - 2 - sizeof kXmpName;
  require(settings.xmp_metadata.size() <= kMostXmpBytes, "xmp_metadata can be at most {} bytes long", kMostXmpBytes);
}

std::string encode_jpeg(const Tensor& image, const JpegSettings& settings) {
  require(image.dtype() == uint8, "a JPEG holds uint8, not {}", image.dtype());
  check_jpeg(image.shape(), settings);
  const size_t row_bytes = image.byte_size() / image.shape()[0];
  const std::string xmp = std::string(kXmpName, sizeof kXmpName) + settings.xmp_metadata;
  Destination destination;
  Jpeg<jpeg_compress_struct> writer(ErrorCode::invalid_argument, "cannot encode the image as JPEG");
  jpeg_compress_struct& info = writer.info;
  writer.guard.run([&] {
    jpeg_create_compress(&info);
    info.dest = &destination;
    configure(info, image.shape(), settings);
    jpeg_start_compress(&info, TRUE);
    if (!settings.xmp_metadata.empty()) {
      jpeg_write_marker(&info, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(xmp.data()), xmp.size());
    }
    while (info.next_scanline < info.image_height) {
      JSAMPROW row = static_cast<JSAMPROW>(const_cast<void*>(image.data())) + info.next_scanline * row_bytes;
      jpeg_write_scanlines(&info, &row, 1);
    }
    jpeg_finish_compress(&info);
  });
  return destination.file.substr(0, destination.file.size() - destination.free_in_buffer);
}

}  // namespace engine::internal
