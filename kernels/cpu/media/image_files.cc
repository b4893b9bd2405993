// Kernels that decode and encode image files.
#include "engine/core/shape_math.h"
#include "engine/device/kernel.h"
#include "engine/ops/image/files.h"

namespace engine::internal {
namespace {

TensorKernel decode_kernel(KernelSetup& setup) {
  return [settings = decode_settings(setup)](std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    outputs[0] = decode_image(inputs[0].values<std::string>()[0], settings);
  };
}

TensorKernel encode_png_kernel(KernelSetup& setup) {
  return [compression = setup.attr<int64_t>("compression")](std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    const Tensor& images = inputs[0];
    Tensor files(DType::string, sub_shape(images.shape(), 0, -3));
    const auto* next = static_cast<const std::byte*>(images.data());
    for (std::string& file : files.values<std::string>()) {
      const Tensor image = Tensor::wrap(images.dtype(), sub_shape(images.shape(), -3), next);
      file = encode_png(image, compression);
      next += image.byte_size();
    }
    outputs[0] = std::move(files);
  };
}

TensorKernel encode_jpeg_kernel(KernelSetup& setup) {
  return [settings = jpeg_settings(setup)](std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    outputs[0] = encode_jpeg(inputs[0], settings);
  };
}

}  // namespace

void register_image_file_kernels(KernelTable& table) {
  for (const char* op : {"DecodeImage", "DecodePng", "DecodeJpeg"}) {
    table.add({.op = op, .prepare_tensors = decode_kernel});
  }
  table.add({.op = "EncodePng", .prepare_tensors = encode_png_kernel});
  table.add({.op = "EncodeJpeg", .prepare_tensors = encode_jpeg_kernel});
}

}  // namespace engine::internal
