// Resizing images, with the ops of its gradient.
#include "engine/array.h"
#include "engine/image.h"
#include "engine/math.h"
#include "engine/ops/composite.h"
#include "engine/ops/nn/attributes.h"
#include "engine/ops/support.h"

namespace engine {
namespace internal {
namespace {

// The images of input 0 in another height and width.
Shape resized_shape(const ShapeContext& context, int64_t height, int64_t width) {
  require(!context.attr<bool>("align_corners") || !context.attr<bool>("half_pixel_centers"),
          "align_corners and half_pixel_centers cannot both be set");
  const Shape images = with_rank(context.input_shape(0), 4, "the images");
  require(images[1] != 0 && images[2] != 0 && height != 0 && width != 0,
          "images need a positive height and width, but these go from {} to {}", sub_shape(images, 1, 3),
          Shape{height, width});
  return {images[0], height, width, images[3]};
}

void to_listed_size(ShapeContext& context) {
  const Shape size = context.listed_shape(1);
  require(!size.has_rank() || size.rank() == 2, "the size must be a height and a width, but is {}", size);
  context.set_output(resized_shape(context, size[0], size[1]));
}

void to_original_size(ShapeContext& context) {
  const Shape original = with_rank(context.input_shape(1), 4, "the original images");
  context.set_output(merge_shapes(resized_shape(context, original[1], original[2]), original));
}

Value size_of_images(const Value& images) { return slice(shape(images), {1}, {2}); }

// The rule of an op that `transposed`, given the size of input 0, takes back.
GradientRule resize_back(std::string transposed) {
  return [transposed = std::move(transposed)](const GradientContext& context) -> Values {
    return {make_op(transposed, {context.grad(), size_of_images(context.input(0))}, attrs_for(transposed, context))};
  };
}

Attrs resize_attrs() { return {{"align_corners", false}, {"half_pixel_centers", false}}; }

void register_interpolation(OpRegistry& registry, const std::string& type) {
  registry.add({.signature = type + "<T: number>(images: T, const size: int32) -> (resized_images: float32)",
                .attrs = resize_attrs(),
                .shape = to_listed_size,
                .gradient = [back = type + "Grad"](const GradientContext& context) -> Values {
                  if (!is_floating(context.input_type(0))) return {};
                  return {make_op(back, {context.grad(), context.input(0)}, attrs_for(back, context))};
                }});
  registry.add({.signature = type + "Grad<T: float>(grads: float32, original_image: T) -> (output: T)",
                .attrs = resize_attrs(),
                .shape = to_original_size,
                .gradient = resize_back(type)});
}

}  // namespace

void register_resize_ops(OpRegistry& registry) {
  register_interpolation(registry, "ResizeBilinear");
  register_interpolation(registry, "ResizeBicubic");
  registry.add({.signature = "ResizeNearestNeighbor<T: number>(images: T, const size: int32) -> (resized_images: T)",
                .attrs = resize_attrs(),
                .shape = to_listed_size,
                .gradient = resize_back("ResizeNearestNeighborGrad")});
  registry.add({.signature = "ResizeNearestNeighborGrad<T: number>(grads: T, const size: int32) -> (output: T)",
                .attrs = resize_attrs(),
                .shape = to_listed_size,
                .gradient = resize_back("ResizeNearestNeighbor")});
}

}  // namespace internal

Value image::resize(const Operand& images, const Operand& size, const ResizeOptions& options) {
  const char* type = options.method == ResizeMethod::bilinear  ? "ResizeBilinear"
                     : options.method == ResizeMethod::bicubic ? "ResizeBicubic"
                                                               : "ResizeNearestNeighbor";
  const Attrs attrs = {{"align_corners", options.alignment == PixelAlignment::align_corners},
                       {"half_pixel_centers", options.alignment == PixelAlignment::half_pixel_centers}};
  const Value input = convert_to_tensor(images);
  if (input.shape().rank() != 3) return internal::make_op(type, {input, size}, attrs, options.name);
  const internal::Composite composite(input, options.name, "resize");
  return squeeze(internal::make_op(type, {expand_dims(input, 0), size}, attrs), {0}, composite.result_name());
}

}  // namespace engine
