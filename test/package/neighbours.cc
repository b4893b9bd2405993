// An application with its own protobuf, Eigen, libpng and libjpeg, which passes data between them and the engine.
#include <engine/engine.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/wrappers.pb.h>
#include <png.h>

#include <Eigen/Core>
#include <cstdio>
#include <iostream>

// It needs <cstdio> first.
#include <jpeglib.h>

namespace {

constexpr int kSide = 8;

int first_pixel_of_png(const std::string& bytes) {
  png_image image = {.version = PNG_IMAGE_VERSION};
  png_byte pixels[kSide * kSide] = {};
  png_image_begin_read_from_memory(&image, bytes.data(), bytes.size());
  png_image_finish_read(&image, nullptr, pixels, 0, nullptr);
  return pixels[0];
}

int first_pixel_of_jpeg(const std::string& bytes) {
  jpeg_decompress_struct decoder;
  jpeg_error_mgr errors;
  decoder.err = jpeg_std_error(&errors);
  jpeg_create_decompress(&decoder);
  jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_read_header(&decoder, TRUE);
  jpeg_start_decompress(&decoder);
  JSAMPLE pixels[kSide] = {};
  JSAMPROW row = pixels;
  jpeg_read_scanlines(&decoder, &row, 1);
  jpeg_destroy_decompress(&decoder);
  return pixels[0];
}

}  // namespace

int main() {
  using namespace engine;
  google::protobuf::Int32Value number;
  if (!google::protobuf::TextFormat::ParseFromString("value: 42", &number)) return 1;
  std::cout << "protobuf " << GOOGLE_PROTOBUF_VERSION / 1'000'000 << '.' << GOOGLE_PROTOBUF_VERSION / 1000 % 1000
            << " reads " << number.value() << '\n';

  const Eigen::VectorXf vector = Eigen::Vector3f(1, 2, 3);
  const Value numbers = constant(Tensor::wrap(vector.data(), {1, 3}));
  const Value product = matmul(numbers, numbers, {.transpose_b = true});
  for (const GraphFormat format : {GraphFormat::binary, GraphFormat::pbtxt, GraphFormat::yaml}) {
    const Graph copy = import_graph_def(as_graph_def(get_default_graph(), format));
    if (Session(copy).run(copy.value(product.name())).item<float>() != vector.dot(vector)) return 1;
  }
  std::cout << "Eigen " << EIGEN_MAJOR_VERSION << " gives " << vector.dot(vector) << '\n';

  const Tensor grey(std::vector<uint8_t>(kSide * kSide, 200), {kSide, kSide, 1});
  const std::string png = image::to_png(grey), jpeg = image::to_jpeg(grey);
  std::cout << "libpng reads " << first_pixel_of_png(png) << "\nlibjpeg reads " << first_pixel_of_jpeg(jpeg) << '\n';
  std::cout << "the engine reads " << image::parse_image(png).to_vector<int>()[0] << " and "
            << image::parse_image(jpeg).to_vector<int>()[0] << '\n';
  try {
    image::parse_image(jpeg.substr(0, 20));
  } catch (const Error&) {
    std::cout << "the engine's error is caught\n";
  }
}
