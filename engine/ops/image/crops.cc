// Crops and flips, built from the public ops.
#include "engine/image_crops.h"
#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/composite.h"
#include "engine/random.h"

namespace engine::image {
namespace {

using namespace internal;

constexpr int kHeightAxis = -3, kWidthAxis = -2;

// The images of one call, whose nodes go in one name scope.
struct Images {
  Images(const Operand& operand, std::string_view function, std::string_view name)
      : value(convert_to_tensor(operand)), composite(value, name, function) {
    const Shape& known = value.shape();
    check_call(!known.has_rank() || known.rank() == 3 || known.rank() == 4,
               "{} takes an HWC image or an NHWC batch, not the shape {}", function, known);
  }

  // The dimensions before the height: none, or the size of the batch.
  Value batch_shape() const { return index(shape(value), {Slice{.stop = kHeightAxis}}); }

  // `corner` and `size` are int32 scalars for the height and the width.
  Value crop(const Operands& corner, const Operands& size) const {
    const Value batch = batch_shape();
    return slice(value, concat({zeros_like(batch), {corner[0], corner[1], 0}}, 0),
                 concat({batch, {size[0], size[1], dimension(value, -1)}}, 0), composite.result_name());
  }

  Value flip(int axis) const { return reverse(value, {axis}, composite.result_name()); }

  Value random_flip(int axis, std::optional<int64_t> seed) const {
    return where(random_uniform(concat({batch_shape(), {1, 1, 1}}, 0), {.seed = seed}) < 0.5, reverse(value, {axis}),
                 value, composite.result_name());
  }

  const Value value;
  const Composite composite;
};

Value to_int32(const Operand& operand) {
  const Value value = convert_to_tensor(operand);
  check_call(is_integer(value.dtype()), "an offset or a size must be an integer, not {}", value.dtype());
  return cast(value, int32);
}

}  // namespace

Value flip_left_right(const Operand& images, std::string_view name) {
  return Images(images, "flip_left_right", name).flip(kWidthAxis);
}

Value flip_up_down(const Operand& images, std::string_view name) {
  return Images(images, "flip_up_down", name).flip(kHeightAxis);
}

Value random_flip_left_right(const Operand& images, const RandomOptions& options) {
  return Images(images, "random_flip_left_right", options.name).random_flip(kWidthAxis, options.seed);
}

Value random_flip_up_down(const Operand& images, const RandomOptions& options) {
  return Images(images, "random_flip_up_down", options.name).random_flip(kHeightAxis, options.seed);
}

Value crop_to_bounding_box(const Operand& images, const Operand& offset_height, const Operand& offset_width,
                           const Operand& target_height, const Operand& target_width, std::string_view name) {
  const Images whole(images, "crop_to_bounding_box", name);
  return whole.crop({to_int32(offset_height), to_int32(offset_width)},
                    {to_int32(target_height), to_int32(target_width)});
}

Value central_crop(const Operand& images, double central_fraction, std::string_view name) {
  const Images whole(images, "central_crop", name);
  check_call(central_fraction > 0 && central_fraction <= 1, "central_fraction must be above 0 and at most 1, not {}",
             central_fraction);
  Operands corner, size;
  for (const int axis : {kHeightAxis, kWidthAxis}) {
    const auto margin_of = [&](const auto& length) { return (length - length * central_fraction) / 2; };
    // A known length is worked on here, so that the size of the result is known too.
    if (const int64_t known = whole.value.shape()[axis]; known >= 0) {
      const auto margin = static_cast<int32_t>(margin_of(static_cast<double>(known)));
      corner.emplace_back(margin);
      size.emplace_back(static_cast<int32_t>(known) - 2 * margin);
    } else {
      const Value length = dimension(whole.value, axis), margin = cast(margin_of(cast(length, float64)), int32);
      corner.emplace_back(margin);
      size.emplace_back(length - 2 * margin);
    }
  }
  return whole.crop(corner, size);
}

Value random_crop(const Operand& value, const Operand& size, const RandomOptions& options) {
  const Value whole = convert_to_tensor(value);
  const Composite composite(whole, options.name, "random_crop");
  const Value sizes = to_int32(size);
  check_call(!whole.shape().has_rank() || sizes.shape().is_compatible_with({whole.shape().rank()}),
             "random_crop needs a size for each axis of the shape {}, but the sizes have the shape {}", whole.shape(),
             sizes.shape());
  const Value dims = shape(whole), block = where(equal(sizes, -1), dims, sizes);
  // A block that is too large has one place, 0, so that the slice is what reports it.
  const Value places = maximum(dims - block + 1, 1);
  const Value draws = random_uniform(shape(dims), {.maxval = INT32_MAX, .dtype = int32, .seed = options.seed});
  return slice(whole, draws % places, sizes, composite.result_name());
}

}  // namespace engine::image
