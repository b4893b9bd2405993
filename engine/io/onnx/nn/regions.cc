// The ops of object detectors: pooling regions of images, and dropping boxes that overlap.
//
// Each loops over the regions. They need different numbers of samples, and all of them at once would take gigabytes.
#include <limits>

#include "engine/control_flow.h"
#include "engine/io/onnx/nn/families.h"
#include "engine/io/onnx/nn/interpolation.h"
#include "engine/io/onnx/nn/sliding.h"
#include "engine/math.h"
#include "engine/ops/precision.h"

namespace engine::internal::onnx {
namespace {

Value pool_regions(const Value& x, const Operands& regions, const Integers& bins,
                   const std::function<Value(const Value& images, const Values& region)>& pool) {
  require(bins[0] > 0 && bins[1] > 0, "the pooled height and width must be positive, but are {}", list_text(bins));
  const Value images = to_channels_last(widened(x), 4);
  const Shape pooled = {bins[0], bins[1], images.shape()[3]};
  const Value all =
      map_fn([&](const Values& region) { return Values{fitted(pool(images, region), pooled)}; }, regions)[0];
  return to_channels_first(cast(all, x.dtype()), 4);
}

// [bins, samples, 2]. A sample within a pixel of the image reads its edge, and one further out reads zero.
AxisTaps region_taps(const Value& start, const Value& extent, int64_t bins, int64_t ratio, const Length& pixels) {
  const DType dtype = start.dtype();
  const Value bin = extent / bins, length = pixels.as(dtype);
  const Length samples = ratio > 0 ? ratio : larger(Length(ceil(bin)), 1);
  const Value places = start + expand_dims(positions(bins, dtype) * bin, 1) +
                       (positions(samples, dtype) + 0.5) * bin / samples.as(dtype);
  const AxisTaps taps = linear_taps(clip_by_value(places, 0, length - 1));
  const Value is_near = places >= -1 && places <= length;
  // A region without extent has no samples of its own.
  return {taps.places, where(expand_dims(ratio > 0 ? is_near : is_near && extent > 0, -1), taps.weights, 0)};
}

Outputs roi_align(NodeContext& node) {
  const bool averages = node.choice("mode", {"avg", "max"}) == "avg";
  const bool is_centered = node.opset() >= 16 && node.choice("coordinate_transformation_mode",
                                                             {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const Integers bins = {node.integer("output_height", 1), node.integer("output_width", 1)};
  const int64_t ratio = node.integer("sampling_ratio", 0);
  require(ratio >= 0, "sampling_ratio cannot be {}", ratio);
  const Value boxes =
      fitted(widened(node.input(1)), {-1, 4}) * node.real("spatial_scale", 1.0F) - (is_centered ? 0.5 : 0);
  // The gather refuses the number of an image that is not there.
  const Value numbers = gather(positions(length_of(node.input(0), 0)), fitted(node.input(2), {-1}));
  return pool_regions(node.input(0), {boxes, numbers}, bins, [&](const Value& images, const Values& region) {
    const Values corners = unstack(region[0]);
    std::vector<AxisTaps> taps;
    for (int axis = 0; axis < 2; ++axis) {
      const Value &start = corners[1 - axis], extent = corners[3 - axis] - start;
      taps.push_back(region_taps(start, is_centered ? extent : maximum(extent, 1), bins[axis], ratio,
                                 length_of(images, axis + 1)));
    }
    for (Value* part : {&taps[0].places, &taps[0].weights}) *part = index(*part, {Slice{}, Slice{}, newaxis, newaxis});
    // [rows, samples, columns, samples, 4, channels]. ONNX's maximum is over the weighted pixels, not their sums.
    const Value pixels = weighted_pixels(images, region[1], taps);
    return averages ? reduce_mean(reduce_sum(pixels, 4), {1, 3}) : reduce_max(pixels, {1, 3, 4});
  });
}

Outputs max_roi_pool(NodeContext& node) {
  const Integers bins = node.integers("pooled_shape");
  require(bins.size() == 2, "pooled_shape must be a height and a width, but is {}", list_text(bins));
  const Value regions = stop_gradient(fitted(widened(node.input(1)), {-1, 5}));
  const Value scaled = index(regions, {Slice{}, Slice{1}}) * node.real("spatial_scale", 1.0F);
  const Value boxes = sign(scaled) * floor(abs(scaled) + 0.5), numbers = cast(index(regions, {Slice{}, 0}), int32);
  return pool_regions(node.input(0), {boxes, numbers}, bins, [&](const Value& images, const Values& region) {
    const Values corners = unstack(region[0]);
    Value pooled = gather(images, region[1]);
    for (int axis = 0; axis < 2; ++axis) {
      const Length pixels = length_of(images, axis + 1);
      const Value &start = corners[1 - axis], bin = maximum(corners[3 - axis] - start + 1, 1) / bins[axis];
      const Value steps = expand_dims(positions(bins[axis], bin.dtype()), 1);
      const Value first = clip_by_value(start + floor(steps * bin), 0, pixels.as(bin.dtype()));
      const Value end = clip_by_value(start + ceil((steps + 1) * bin), 0, pixels.as(bin.dtype()));
      // A short bin repeats its last pixel, and an empty one gives zero.
      const Value places = minimum(first + positions(larger(Length(reduce_max(end - first)), 1), bin.dtype()), end - 1);
      pooled = reduce_max(gather(pooled, clamped_indices(places, pixels), {.axis = axis}), axis + 1);
      pooled = where(axis == 0 ? expand_dims(first < end, 2) : first < end, pooled, 0);
    }
    return pooled;
  });
}

Outputs non_max_suppression(NodeContext& node) {
  const auto limit = [&](int input, const Tensor& fallback) {
    node.keep_constant(input);
    return node.has_input(input) ? reshape(node.input(input), Shape()) : constant(fallback);
  };
  Value boxes = fitted(node.input(0), {-1, -1, 4});
  const Value scores = fitted(node.input(1), {boxes.shape()[0], -1, boxes.shape()[1]});
  if (node.flag("center_point_box")) {
    const Values halves = split(boxes, 2, 2);
    boxes = concat({halves[0] - halves[1] / 2, halves[0] + halves[1] / 2}, 2);
  }
  const Lengths lengths = lengths_of(scores, 0, 3);
  const Length most(clip_by_value(limit(2, Tensor(int64_t{0})), 0, lengths[2].as(int64)));
  const Value overlap = limit(3, Tensor(0.0F)), least = limit(4, Tensor(-std::numeric_limits<float>::infinity()));
  const Length pairs = lengths[0] * lengths[1];
  const auto choose = [&](const Values& row) {
    const Value kept = make_op("NonMaxSuppressionV3", {gather(boxes, row[1]), row[0], most, overlap, least});
    return Values{pad(kept, {{0, most - length_of(kept, 0)}}, {.constant_values = -1})};
  };
  const Value image_numbers = floordiv(positions(pairs), lengths[1]);
  const Value chosen =
      reshape(map_fn(choose, {reshape(scores, {pairs, lengths[2]}), image_numbers})[0], {lengths[0], lengths[1], most});
  const Value places = where(chosen >= 0);
  return concat({index(places, {Slice{}, Slice{0, 2}}), expand_dims(cast(gather_nd(chosen, places), int64), 1)}, 1);
}

}  // namespace

void register_region_converters(ConverterTable& table) {
  table.add("RoiAlign", roi_align);
  table.add("MaxRoiPool", max_roi_pool);
  table.add("NonMaxSuppression", non_max_suppression);
}

}  // namespace engine::internal::onnx
