// Decoding and encoding PNG and JPEG files.
#include "engine/image_files.h"

#include <zlib.h>

#include <cstdio>

#include "engine/core/files.h"
#include "test/data/support.h"

// This needs <cstdio> first.
#include <jpeglib.h>

namespace engine::test {
namespace {

using namespace std::string_literals;
using image::parse_image;
using internal::read_bytes;

std::string chunk(const std::string& type, const std::string& body) {
  const std::string named = type + body;
  return big_endian(body.size()) + named +
         big_endian(crc32(0, reinterpret_cast<const Bytef*>(named.data()), named.size()));
}

// A PNG file written without libpng.
struct PngFile {
  enum Color : char { kGrey = 0, kRgb = 2, kPalette = 3, kGreyAlpha = 4, kRgba = 6 };

  uint32_t width, height;
  char depth;
  Color color;
  std::vector<std::string> rows;
  std::string chunks;
  bool interlaced = false;

  std::string data() const {
    std::string filtered, packed(1000, 0);
    for (const std::string& row : rows) filtered += '\0' + row;
    uLongf size = packed.size();
    compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<Bytef*>(filtered.data()),
             filtered.size());
    return packed.substr(0, size);
  }

  std::string bytes() const { return with_data(chunk("IDAT", data())); }
  std::string with_data(const std::string& data_chunks) const {
    return "\x89PNG\r\n\x1a\n" +
           chunk("IHDR", big_endian(width) + big_endian(height) + std::string{depth, color, 0, 0, interlaced}) +
           chunks + data_chunks + chunk("IEND", "");
  }
};

std::string with_last_bit_flipped(std::string bytes) {
  bytes.back() ^= 1;
  return bytes;
}

// A JPEG of a uint8 or uint16 image, in a coding that `choose` sets and the engine does not write.
std::string special_jpeg(Tensor image, int bits, const std::function<void(jpeg_compress_struct&)>& choose) {
  jpeg_error_mgr errors;
  jpeg_compress_struct info = {.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&info);
  std::string file(1 << 16, 0);
  auto* start = reinterpret_cast<unsigned char*>(file.data());
  size_t size = file.size();
  jpeg_mem_dest(&info, &start, &size);
  info.image_height = image.shape()[0];
  info.image_width = image.shape()[1];
  info.input_components = static_cast<int>(image.shape()[2]);
  info.in_color_space = info.input_components == 1 ? JCS_GRAYSCALE : JCS_RGB;
  info.data_precision = bits;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, 100, TRUE);
  choose(info);
  jpeg_start_compress(&info, TRUE);
  for (size_t at = 0; at < image.byte_size(); at += image.byte_size() / info.image_height) {
    JSAMPROW row = static_cast<JSAMPROW>(image.data()) + at;
    auto* row12 = reinterpret_cast<J12SAMPROW>(row);
    auto* row16 = reinterpret_cast<J16SAMPROW>(row);
    bits <= 8    ? jpeg_write_scanlines(&info, &row, 1)
    : bits <= 12 ? jpeg12_write_scanlines(&info, &row12, 1)
                 : jpeg16_write_scanlines(&info, &row16, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  return file.substr(0, size);
}

void without_loss(jpeg_compress_struct& info) { jpeg_enable_lossless(&info, 1, 0); }

// A width, and then the orientation.
std::string exif_with(char orientation, bool is_big_endian) {
  return is_big_endian
             ? "MM\0*\0\0\0\10\0\2\1\0\0\3\0\0\0\1\0\3\0\0\1\22\0\3\0\0\0\1\0"s + orientation + "\0\0\0\0\0\0"s
             : "II*\0\10\0\0\0\2\0\0\1\3\0\1\0\0\0\3\0\0\0\22\1\3\0\1\0\0\0"s + orientation + "\0\0\0\0\0\0\0"s;
}

std::string with_app1(std::string jpeg, const std::string& body) {
  return jpeg.insert(2, "\xff\xe1" + big_endian(body.size() + 2).substr(2) + body);
}

Tensor decoded_by_op(const std::string& type, const std::string& bytes, const Attrs& attrs = {}) {
  const InGraph fixture;
  return fixture.session.run(add_operation({.type = type, .inputs = {bytes}, .attrs = attrs}).output());
}

TEST_CASE("Every kind of PNG gives 1, 3 or 4 channels") {
  const std::string palette = chunk("PLTE", "\xff\0\0\0\0\xff"s), clear_first = chunk("tRNS", "\0"s);
  struct Case {
    PngFile file;
    const char *natural, *grey, *rgb, *rgba;
  };
  const Case cases[] = {
      {{2, 1, 1, PngFile::kGrey, {"\x40"}}, "0 255", "0 255", "0 0 0 255 255 255", "0 0 0 255 255 255 255 255"},
      {{1, 1, 4, PngFile::kGrey, {"\x10"}}, "17", "17", "17 17 17", "17 17 17 255"},
      {{1, 1, 16, PngFile::kGrey, {"\x09\xff"}}, "9", "9", "9 9 9", "9 9 9 255"},
      {{1, 1, 8, PngFile::kGrey, {"\7"}, chunk("tRNS", "\0\7"s)}, "7", "7", "7 7 7", "7 7 7 0"},
      {{1, 1, 8, PngFile::kGreyAlpha, {"\7\3"}}, "7 7 7 3", "7", "7 7 7", "7 7 7 3"},
      {{1, 1, 8, PngFile::kRgb, {"\xff\0\0"s}}, "255 0 0", "76", "255 0 0", "255 0 0 255"},
      {{1, 1, 8, PngFile::kRgb, {"\1\2\3"}, chunk("gAMA", big_endian(100000))}, "1 2 3", "1", "1 2 3", "1 2 3 255"},
      {{1, 1, 16, PngFile::kRgba, {"\5\1\5\1\5\1\6\1"}}, "5 5 5 6", "5", "5 5 5", "5 5 5 6"},
      {{1, 1, 2, PngFile::kPalette, {"\x40"}, palette}, "0 0 255", "29", "0 0 255", "0 0 255 255"},
      {{1, 1, 8, PngFile::kPalette, {"\0"s}, palette + clear_first}, "255 0 0 0", "76", "255 0 0", "255 0 0 0"},
  };
  for (const auto& [file, natural, grey, rgb, rgba] : cases) {
    for (const auto& [channels, values] : {std::pair(0, natural), {1, grey}, {3, rgb}, {4, rgba}}) {
      const Tensor expected = parse_tensor("uint8 ["s + values + "]");
      INFO("colour type " << int(file.color) << ", depth " << int(file.depth) << ", channels " << channels);
      CHECK(difference(parse_image(file.bytes(), channels, uint8),
                       expected.reshaped({1, file.width, expected.size() / file.width})) == "");
    }
  }
}

TEST_CASE("An interlaced PNG is put together") {
  const PngFile file = {3, 3, 8, PngFile::kGrey, {"\1", "\3", "\7\11", "\2", "\10", "\4\5\6"}, "", true};
  CHECK(difference(parse_image(file.bytes()), "uint8 (3,3,1) [1 2 3 4 5 6 7 8 9]") == "");
}

TEST_CASE("A 16-bit PNG keeps its bits, unless another type is asked for") {
  const std::string path = scratch_file("deep.png", PngFile{2, 1, 16, PngFile::kGrey, {"\1\2\xff\xff"}}.bytes());
  CHECK(difference(image::read_image(path), "uint16 [[[258] [65535]]]") == "");
  CHECK(difference(image::read_image(path, 4), "uint16 [[[258 258 258 65535] [65535 65535 65535 65535]]]") == "");
  CHECK(difference(image::read_image(path, 0, uint8), "uint8 [[[1] [255]]]") == "");
  CHECK(difference(image::read_image(path, 0, float32), "[[[0.00393683] [1]]]") == "");
  CHECK_FAILS(image::read_image(path, 0, int32), "dtype must be uint8, uint16 or float32, not int32");
}

TEST_CASE("A photo is turned upright by its EXIF tag, but not by the ops") {
  const char* const upright[] = {"(2,3,1) [1 2 3 4 5 6]", "(2,3,1) [1 2 3 4 5 6]", "(2,3,1) [3 2 1 6 5 4]",
                                 "(2,3,1) [6 5 4 3 2 1]", "(2,3,1) [4 5 6 1 2 3]", "(3,2,1) [1 4 2 5 3 6]",
                                 "(3,2,1) [4 1 5 2 6 3]", "(3,2,1) [6 3 5 2 4 1]", "(3,2,1) [3 6 2 5 1 4]",
                                 "(2,3,1) [1 2 3 4 5 6]"};
  const Tensor stored = parse_tensor("uint8 "s + upright[1]);
  const PngFile png = {3, 2, 8, PngFile::kGrey, {"\1\2\3", "\4\5\6"}};
  const std::string data = chunk("IDAT", png.data()), jpeg = special_jpeg(stored, 8, without_loss);
  for (char orientation = 0; orientation < 10; ++orientation) {
    for (const bool is_big_endian : {false, true}) {
      const std::string exif = exif_with(orientation, is_big_endian);
      for (const std::string& file :
           {png.with_data(chunk("eXIf", exif) + data), png.with_data(data + chunk("eXIf", exif)),
            with_app1(with_app1(jpeg, "Exif\0\0"s + exif), "other metadata")}) {
        CHECK(difference(parse_image(file), parse_tensor("uint8 "s + upright[int{orientation}])) == "");
        CHECK(difference(decoded_by_op("DecodeImage", file), stored) == "");
      }
    }
  }
  const std::string exif = exif_with(6, true);
  const PngFile deep = {2, 1, 16, PngFile::kRgb, {"\1\0\0\2\0\3\0\4\0\5\0\6"s}, chunk("eXIf", exif)};
  CHECK(difference(parse_image(deep.bytes()), "uint16 [[[256 2 3]] [[4 5 6]]]") == "");
  const std::string photo = read_bytes(sample("baseline.jpg"));
  for (size_t size = 0; size <= exif.size(); ++size) {
    CHECK(parse_image(with_app1(photo, "Exif\0\0"s + exif.substr(0, size))).shape()[0] == (size < 32 ? 13 : 19));
  }
}

TEST_CASE("The grey of a colour is mixed in linear light if the PNG states its gamma, as in TensorFlow") {
  for (const std::string& stated : {chunk("sRGB", "\0"s), chunk("gAMA", big_endian(45455))}) {
    const std::string red = PngFile{1, 1, 8, PngFile::kRgb, {"\xff\0\0"s}, stated}.bytes();
    CHECK(decoded_by_op("DecodePng", red, {{"channels", 1}}).item<int>() == 147);  // 255 * 0.299 ^ (1 / 2.2)
    CHECK(difference(parse_image(red), "uint8 [[[255 0 0]]]") == "");
  }
}

TEST_CASE("Lossless and 12-bit JPEG files are read, with white as the type's largest value") {
  const Tensor photo = image::read_image(sample("baseline.jpg")), deep = parse_tensor("uint16 [[[1] [65535]]]");
  CHECK(difference(parse_image(special_jpeg(photo, 8, without_loss)), photo) == "");
  CHECK(difference(parse_image(special_jpeg(deep, 16, without_loss)), deep) == "");
  const std::string twelve = special_jpeg(parse_tensor("uint16 [[[819]]]"), 12, [](jpeg_compress_struct&) {});
  CHECK(difference(parse_image(twelve), "uint16 [[[13107]]]") == "");
  CHECK(difference(decoded_by_op("DecodeJpeg", twelve), "uint8 [[[51]]]") == "");
}

TEST_CASE("The ops keep 16 bits, and grey with alpha") {
  const std::string deep = PngFile{1, 1, 16, PngFile::kGreyAlpha, {"\1\2\xff\xff"}}.bytes();
  CHECK(difference(decoded_by_op("DecodePng", deep, {{"dtype", uint16}}), "uint16 [[[258 65535]]]") == "");
  CHECK(difference(decoded_by_op("DecodeImage", deep, {{"dtype", float32}}), "[[[0.00393683 1]]]") == "");
  const std::string shallow = PngFile{1, 1, 8, PngFile::kGrey, {"\2"}}.bytes();
  CHECK(difference(decoded_by_op("DecodePng", shallow, {{"dtype", uint16}, {"channels", 4}}),
                   "uint16 [[[514 514 514 65535]]]") == "");
}

TEST_CASE("A PNG gives back exactly what was encoded") {
  for (const int channels : {1, 2, 3, 4}) {
    for (const DType dtype : {uint8, uint16}) {
      const Tensor image = random_tensor(float32, {9, 14, channels}, 1, 0, dtype == uint8 ? 256 : 65536).cast(dtype);
      CHECK(difference(decoded_by_op("DecodePng", image::to_png(image), {{"dtype", dtype}}), image) == "");
    }
  }
  const Tensor black(uint8, {64, 64, 3});
  CHECK(image::to_png(black, {.compression = 0}).size() > 10 * image::to_png(black).size());
}

TEST_CASE("JPEG files give the pixels that TensorFlow gives") {
  const auto expected = [](const std::string& name) { return data::read_npz(sample("decoded_jpegs.npz"), name); };
  for (const char* name : {"baseline", "progressive", "grey", "cmyk"}) {
    INFO(name);
    CHECK(difference(image::read_image(sample(name + ".jpg"s)), expected(name)) == "");
  }
  const std::string file = read_bytes(sample("baseline.jpg"));
  CHECK(difference(parse_image(file, 1), expected("as_grey")) == "");
  CHECK(difference(decoded_by_op("DecodeJpeg", file, {{"ratio", 2}}), expected("halved")) == "");
  CHECK(difference(decoded_by_op("DecodeJpeg", file, {{"dct_method", "INTEGER_ACCURATE"}, {"fancy_upscaling", false}}),
                   expected("accurate")) == "");
}

TEST_CASE("Any JPEG converts to grey, RGB and opaque RGBA") {
  for (const char* name : {"baseline.jpg", "grey.jpg", "cmyk.jpg"}) {
    const auto last_pixel = [&](int channels) {
      const Numbers values = image::read_image(sample(name), channels).to_vector<int64_t>();
      REQUIRE(std::ssize(values) == 13 * 19 * channels);
      return Numbers(values.end() - channels, values.end());
    };
    const Numbers rgb = last_pixel(3);
    CHECK(last_pixel(4) == Numbers{rgb[0], rgb[1], rgb[2], 255});
    CHECK(std::abs(last_pixel(1)[0] - (0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2])) < 1);
  }
}

TEST_CASE("A JPEG gives back nearly what was encoded, and its options take effect") {
  const Tensor image = image::read_image(sample("baseline.jpg"));
  const std::string plain = image::to_jpeg(image);
  const Numbers before = image.to_vector<int64_t>();
  const Numbers after = parse_image(image::to_jpeg(image, {.chroma_downsampling = false})).to_vector<int64_t>();
  for (size_t i = 0; i < before.size(); ++i) REQUIRE(std::abs(after.at(i) - before[i]) <= 8);

  CHECK(image::to_jpeg(image, {.quality = 10}).size() < plain.size());
  for (const std::string& other :
       {image::to_jpeg(image, {.progressive = true}), image::to_jpeg(image, {.optimize_size = true})}) {
    CHECK(other != plain);
    CHECK(difference(parse_image(other), parse_image(plain)) == "");
  }
  const Tensor noise = random_tensor(float32, {200, 200, 1}, 1, 0, 256).cast(uint8);
  CHECK(parse_image(image::to_jpeg(noise)).shape() == noise.shape());
}

TEST_CASE_METHOD(InGraph, "EncodeJpeg writes the density and the metadata") {
  const Attrs attrs = {{"density_unit", "cm"}, {"x_density", 258}, {"y_density", 3}, {"xmp_metadata", "<x/>"}};
  const Value file = add_operation({"EncodeJpeg", {Tensor(uint8, {1, 1, 3})}, attrs}).output();
  const std::string bytes = session.run(file).item<std::string>();
  CHECK(bytes.substr(13, 5) == "\2\1\2\0\3"s);
  CHECK(bytes.find("/xap/1.0/\0<x/>"s) != bytes.npos);
}

TEST_CASE("An image that is cut anywhere before its last pixel is an error") {
  const Tensor photo = image::read_image(sample("baseline.jpg"));
  const std::string png = image::to_png(photo);
  const jpeg_scan_info planes[] = {{1, {0}, 1}, {1, {1}, 1}, {1, {2}, 1}};
  const auto plane_by_plane = [&](jpeg_compress_struct& info) {
    without_loss(info);
    info.scan_info = planes;
    info.num_scans = 3;
  };
  // Each file, and the size of the end mark that it can do without.
  const std::pair<std::string, size_t> files[] = {
      {png, 12},
      {read_bytes(sample("baseline.jpg")), 2},
      {read_bytes(sample("progressive.jpg")), 2},
      {special_jpeg(photo, 8, plane_by_plane), 2},
      {special_jpeg(photo, 8, [](jpeg_compress_struct& info) { info.restart_interval = 1; }), 2},
      {special_jpeg(photo, 8, [](jpeg_compress_struct& info) { info.arith_code = TRUE; }), 0}};
  for (const auto& [file, spare] : files) {
    for (size_t size = 0; size <= file.size(); ++size) {
      INFO(size << " of " << file.size() << " bytes");
      if (size < file.size() - spare) {
        REQUIRE_THROWS_AS(parse_image(file.substr(0, size)), Error);
      } else {
        REQUIRE(difference(parse_image(file.substr(0, size)), parse_image(file)) == "");
      }
    }
  }
  CHECK_FAILS(image::read_image(scratch_file("cut.png", png.substr(0, 99))), "cut.png: the PNG file is damaged");
}

TEST_CASE("A file that ends properly, but lacks some of its pixels, is an error") {
  const std::string baseline = read_bytes(sample("baseline.jpg")), progressive = read_bytes(sample("progressive.jpg"));
  CHECK_FAILS(parse_image(baseline.substr(0, baseline.size() - 30) + "\xff\xd9"), "premature end of data");
  CHECK_FAILS(parse_image(progressive.substr(0, progressive.rfind("\xff\xda")) + "\xff\xd9"), "scans are missing");
  CHECK_FAILS(parse_image(PngFile{1, 2, 8, PngFile::kGrey, {"\1"}}.bytes()), "the PNG file is damaged");
}

TEST_CASE("A PNG whose pixels or transparency fail a checksum is an error") {
  PngFile file = {1, 1, 8, PngFile::kPalette, {"\0"s}, chunk("PLTE", "\1\2\3")};
  const std::string data = with_last_bit_flipped(file.data());
  CHECK_FAILS(parse_image(file.with_data(chunk("IDAT", data))), "incorrect data check");
  const size_t most = data.size() - 1;
  CHECK_FAILS(parse_image(file.with_data(chunk("IDAT", data.substr(0, most)) + chunk("IDAT", data.substr(most)))),
              "incorrect data check");
  file.chunks += with_last_bit_flipped(chunk("tRNS", "\7"));
  CHECK_FAILS(parse_image(file.bytes()), "tRNS: CRC error");
  CHECK_FAILS(parse_image(file.bytes(), 4), "tRNS: CRC error");
  CHECK(difference(parse_image(file.bytes(), 3), "uint8 [[[1 2 3]]]") == "");
}

TEST_CASE("Faults of a PNG that leave its pixels whole do no harm") {
  const PngFile file = {2, 1, 8, PngFile::kGreyAlpha, {"\1\2\3\4"}};
  PngFile longer = file;
  longer.rows.push_back("\5\6\7\10");
  const std::string data = chunk("IDAT", file.data());
  std::vector<std::string> files = {longer.bytes(),
                                    file.bytes() + "trailer",
                                    with_last_bit_flipped(file.bytes()),
                                    file.with_data(chunk("IDAT", file.data() + "more")),
                                    file.with_data(data + chunk("IDAT", "more")),
                                    file.with_data(chunk("IDAT", "") + data + chunk("IDAT", ""))};
  for (const char* type : {"tEXt", "zTXt", "iCCP", "gAMA", "sRGB", "sBIT", "eXIf", "tRNS", "PLTE", "prIv"}) {
    for (const std::string& odd : {chunk(type, "odd"), with_last_bit_flipped(chunk(type, "odd"))}) {
      files.push_back(file.with_data(data + odd));
      if (type != "PLTE"s || odd == chunk(type, "odd")) files.push_back(file.with_data(odd + odd + data));
    }
  }
  for (const std::string& bytes : files) CHECK(difference(parse_image(bytes), "uint8 [[[1 1 1 2] [3 3 3 4]]]") == "");
}

TEST_CASE("Any change to a PNG before its end mark is an error, and none to a JPEG is a crash") {
  const std::string png = PngFile{1, 1, 8, PngFile::kPalette, {"\0"s}, chunk("PLTE", "\1\2\3")}.bytes();
  for (size_t at = 0; at < png.size() - 12; ++at) {
    std::string changed = png;
    changed[at] ^= 4;
    REQUIRE_THROWS_AS(parse_image(changed), Error);
  }
  // JPEG has no checksums, so some changes only give other pixels.
  for (const char* name : {"progressive.jpg", "cmyk.jpg"}) {
    const std::string jpeg = read_bytes(sample(name));
    for (size_t at = 0; at < jpeg.size(); ++at) {
      std::string changed = jpeg;
      changed[at] ^= 0x13;
      REQUIRE_NOTHROW(error_of([&] { parse_image(changed); }));
    }
  }
}

TEST_CASE("Padding before any marker of a JPEG, and bytes after its end, do no harm") {
  const Tensor photo = image::read_image(sample("baseline.jpg"));
  for (const std::string& file :
       {read_bytes(sample("baseline.jpg")), read_bytes(sample("progressive.jpg")),
        special_jpeg(photo, 8, [](jpeg_compress_struct& info) { info.restart_interval = 1; })}) {
    for (const char* marker : {"\xff\xdb", "\xff\xda", "\xff\xd0", "\xff\xd9"}) {
      const size_t at = std::min(file.rfind(marker), file.size());
      for (const std::string& padding : {std::string(64, 0), "some other padding"s}) {
        CHECK(difference(parse_image(std::string(file).insert(at, padding) + "trailer"), parse_image(file)) == "");
      }
    }
  }
}

TEST_CASE("An unknown colour transform in a JPEG's Adobe marker is taken for the usual one") {
  const std::string file = special_jpeg(image::read_image(sample("baseline.jpg")), 8, [](jpeg_compress_struct& info) {
    info.write_JFIF_header = FALSE;
    info.write_Adobe_marker = TRUE;
  });
  CHECK(difference(parse_image(std::string(file).replace(file.find("Adobe") + 11, 1, "\7")), parse_image(file)) == "");
}

TEST_CASE("An image's size is checked against its file before memory is spent") {
  CHECK_FAILS(parse_image(PngFile{INT32_MAX, INT32_MAX, 8, PngFile::kGrey, {"\1"}}.bytes()), "the limit is");
  CHECK_FAILS(parse_image(PngFile{9000, 9000, 8, PngFile::kRgb, {"\1"}}.bytes()), "cannot hold 9000 by 9000");
  std::string jpeg = read_bytes(sample("progressive.jpg"));
  const size_t size_at = jpeg.find("\xff\xc2") + 5;
  CHECK_FAILS(parse_image(jpeg.replace(size_at, 4, big_endian(60000U << 16 | 60000U))), "the limit is");
  CHECK_FAILS(parse_image(jpeg.replace(size_at, 4, big_endian(9000 << 16 | 9000))), "cannot hold 9000 by 9000");
}

TEST_CASE("A path's ending chooses the format") {
  const Tensor image = image::read_image(sample("baseline.jpg"));
  const std::string png = scratch_file("out.png"), jpeg = scratch_file("out.JPG");
  image::write_image(image, png);
  image::write_image(image, jpeg);
  CHECK(read_bytes(png) == image::to_png(image));
  CHECK(read_bytes(jpeg) == image::to_jpeg(image));
  CHECK_FAILS(image::write_image(image, scratch_file("out.gif")), "out.gif: the name must end in");
}

TEST_CASE("Other formats and wrong images are explained") {
  CHECK_FAILS(parse_image("GIF89a"), "a GIF file; convert it");
  CHECK_FAILS(parse_image("<html>"), "not a PNG or JPEG file");
  CHECK_FAILS(image::read_image("nowhere.png"), "nowhere.png");
  CHECK_FAILS(image::read_image(sample("grey.jpg"), 2), "channels must be 0, 1, 3 or 4");
  CHECK_FAILS(image::to_png(Tensor(float32, {1, 1, 1})), "not float32");
  CHECK_FAILS(image::to_png(Tensor(uint8, {0, 1, 1})), "not [0,1,1]");
  CHECK_FAILS(image::to_png(Tensor(uint8, {4, 4})), "not [4,4]");
  CHECK_FAILS(image::to_jpeg(Tensor(uint8, {1, 1, 4})), "1 or 3 channels");
  CHECK_FAILS(image::to_jpeg(Tensor(uint8, {1, 70000, 1})), "sides of 1 to 65500");
}

}  // namespace
}  // namespace engine::test
