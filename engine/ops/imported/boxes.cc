// Ops of object detectors on rectangles of images: cutting them out, averaging over them, and dropping overlaps.
#include "engine/array.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/ops/imported/register.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

// Gives their number.
int64_t check_boxes(const ShapeContext& context, int boxes_index, std::string_view per_box) {
  const Shape boxes = with_rank(context.input_shape(boxes_index), 2, "the boxes");
  merge_dims(boxes[1], 4, "the numbers in a box and its four coordinates");
  return merge_dims(boxes[0], with_rank(context.input_shape(boxes_index + 1), 1, per_box)[0],
                    text("the lengths of the boxes and {}", per_box));
}

Shape resized_shape(const ShapeContext& context, int64_t count, int size_index) {
  const Shape images = with_rank(context.input_shape(0), 4, "the images");
  const Shape size = with_rank(context.listed_shape(size_index), 2, "a resized image without its channels");
  require(images[1] != 0 && images[2] != 0 && size[0] != 0 && size[1] != 0,
          "cannot resize from {} to {}: heights and widths must be positive", sub_shape(images, 1, 3), size);
  return {count, size[0], size[1], images[3]};
}

void crop_shape(ShapeContext& context) {
  const auto& method = context.attr<std::string>("method");
  require(method == "bilinear" || method == "nearest", "the method must be bilinear or nearest, not '{}'", method);
  context.set_output(resized_shape(context, check_boxes(context, 1, "their image numbers"), 3));
}

// Where each box samples one axis of its image. All are [boxes, samples].
struct Samples {
  Samples(const Value& first, const Value& last, const Value& pixels, const Value& count, bool nearest) {
    const Value extent = cast(pixels - 1, float32), gaps = cast(count - 1, float32);
    // In TensorFlow's order of operations, since a rounding error can put the last sample outside.
    const Value spread = first * extent + cast(range(count), float32) * ((last - first) * extent / maximum(gaps, 1));
    const Value place = where(count > 1, spread, 0.5 * (first + last) * extent);
    inside = logical_and(place >= 0, place <= extent);
    const Value safe = where(inside, nearest ? floor(place + 0.5) : place, 0);
    below = minimum(cast(floor(safe), int64), cast(pixels - 1, int64));
    above = minimum(cast(ceil(safe), int64), cast(pixels - 1, int64));
    fraction = safe - floor(safe);
  }

  Value inside, below, above, fraction;
};

Values lower_crop(const LowerContext& context) {
  const bool nearest = context.attr<std::string>("method") == "nearest";
  const Values dims = unstack(shape(context.input(0)), 0, {.num = 4}), size = unstack(context.input(3), 0, {.num = 2});
  const Values corners = split(context.input(1), 4, 1);
  const Samples y(corners[0], corners[2], dims[1], size[0], nearest),
      x(corners[1], corners[3], dims[2], size[1], nearest);
  const auto down = [](const Value& value) { return expand_dims(value, 2); };
  const auto across = [](const Value& value) { return expand_dims(value, 1); };

  const Value height = cast(dims[1], int64), width = cast(dims[2], int64);
  // The gather refuses the number of an image that is not there.
  const Value image = reshape(cast(gather(range(dims[0]), context.input(2)), int64), {-1, 1, 1});
  const Value pixels = reshape(context.input(0), {dims[0] * dims[1] * dims[2], dims[3]});
  const auto at = [&](const Value& row, const Value& column) {
    return cast(gather(pixels, (image * height + down(row)) * width + across(column)), float32);
  };
  const auto blend = [](const Value& from, const Value& to, const Value& fraction) {
    return from + (to - from) * expand_dims(fraction, 3);
  };
  const auto along = [&](const Value& row) { return blend(at(row, x.below), at(row, x.above), across(x.fraction)); };
  const Value sampled = nearest ? at(y.below, x.below) : blend(along(y.below), along(y.above), down(y.fraction));
  return {where(expand_dims(logical_and(down(y.inside), across(x.inside)), 3), sampled,
                context.attr<float>("extrapolation_value"))};
}

// [to, from]: the share of each new pixel that each old one covers. The last old pixel extends past the edge.
Value area_weights(const Value& from, const Value& to, bool align_corners) {
  const Value corner = cast(logical_and(align_corners, to > 1), int32);
  const Value scale = maximum(cast(from - corner, float32) / cast(to - corner, float32), 1e-6);
  const Value start = expand_dims(cast(range(to), float32) * scale, 1), old = cast(range(from), float32);
  const Value end = where(range(from) < from - 1, minimum(old + 1, start + scale), start + scale);
  return maximum(end - maximum(old, start), 0) / scale;
}

Values lower_resize_area(const LowerContext& context) {
  const bool align_corners = context.attr<bool>("align_corners");
  const Values dims = unstack(shape(context.input(0)), 0, {.num = 4}), size = unstack(context.input(1), 0, {.num = 2});
  const Value rows =
      einsum("yh,bhwc->bywc", {area_weights(dims[1], size[0], align_corners), cast(context.input(0), float32)});
  return {einsum("xw,bywc->byxc", {area_weights(dims[2], size[1], align_corners), rows})};
}

void suppression_shape(ShapeContext& context) {
  check_boxes(context, 0, "their scores");
  for (int i = 2; i < context.input_count(); ++i) with_rank(context.input_shape(i), 0, "a limit or threshold");
  for (int i = 0; i < context.output_count(); ++i) context.set_output(i, {-1});
  if (context.output_count() > 1) context.set_output(context.output_count() - 1, Shape());
}

void combined_suppression_shape(ShapeContext& context) {
  const Shape scores = with_rank(context.input_shape(1), 3, "the scores");
  const Shape boxes = merge_shapes(context.input_shape(0), {scores[0], scores[1], -1, 4});
  require(boxes[2] == 1 || dims_agree(boxes[2], scores[2]), "the boxes must be one for each class, or one for all");
  for (int i = 2; i < context.input_count(); ++i) with_rank(context.input_shape(i), 0, "a limit or threshold");
  const std::optional<int64_t> each = context.integer(2), total = context.integer(3);
  require(each.value_or(1) > 0 && total.value_or(1) > 0, "the numbers of boxes to keep must be positive");
  int64_t places = total.value_or(-1);
  if (context.attr<bool>("pad_per_class")) places = std::min(places, multiply_dims(each.value_or(-1), scores[2]));
  context.set_output(0, {boxes[0], places, 4});
  context.set_output(1, {boxes[0], places});
  context.set_output(2, {boxes[0], places});
  context.set_output(3, {boxes[0]});
}

}  // namespace

void register_box_ops(OpRegistry& registry) {
  registry.add(differentiate_by_lowering({.signature = "CropAndResize<T: number>(image: T, boxes: float32, box_ind: "
                                                       "int32, const crop_size: int32) -> (crops: float32)",
                                          .attrs = {{"method", "bilinear"}, {"extrapolation_value", 0.0}},
                                          .shape = crop_shape,
                                          .lower = lower_crop}));
  registry.add(differentiate_by_lowering(
      {.signature = "ResizeArea<T: number>(images: T, const size: int32) -> (resized_images: float32)",
       .attrs = {{"align_corners", false}},
       .shape = [](ShapeContext& context) { context.set_output(resized_shape(context, context.input_shape(0)[0], 1)); },
       .lower = lower_resize_area}));

  const auto add_suppression = [&](std::string signature, Attrs attrs = {}) {
    registry.add({.signature = std::move(signature),
                  .attrs = std::move(attrs),
                  .shape = suppression_shape,
                  .gradient = no_gradient});
  };
  registry.add(
      {.signature =
           "CombinedNonMaxSuppression(boxes: float32, scores: float32, const max_output_size_per_class: int32, "
           "const max_total_size: int32, iou_threshold: float32, score_threshold: float32) -> (nmsed_boxes: "
           "float32, nmsed_scores: float32, nmsed_classes: float32, valid_detections: int32)",
       .attrs = {{"pad_per_class", false}, {"clip_boxes", true}},
       .shape = combined_suppression_shape,
       .gradient = no_gradient});
  const std::string common =
      "<T: float = float32, T_threshold: float = float32>(boxes: T, scores: T, "
      "max_output_size: int32, iou_threshold: T_threshold";
  add_suppression(
      "NonMaxSuppression(boxes: float32, scores: float32, max_output_size: int32) -> (selected_indices: int32)",
      {{"iou_threshold", 0.5}});
  add_suppression("NonMaxSuppressionV2" + common + ") -> (selected_indices: int32)");
  add_suppression("NonMaxSuppressionV3" + common + ", score_threshold: T_threshold) -> (selected_indices: int32)");
  add_suppression("NonMaxSuppressionV4" + common +
                      ", score_threshold: T_threshold) -> (selected_indices: int32, valid_outputs: int32)",
                  {{"pad_to_max_output_size", false}});
  add_suppression(
      "NonMaxSuppressionV5<T: float = float32>(boxes: T, scores: T, max_output_size: int32, iou_threshold: T, "
      "score_threshold: T, soft_nms_sigma: T) -> (selected_indices: int32, selected_scores: T, valid_outputs: int32)",
      {{"pad_to_max_output_size", false}});
}

}  // namespace engine::internal
