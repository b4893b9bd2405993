// Reading images between their pixels.
#pragma once

#include <vector>

#include "engine/io/onnx/nn/length.h"

namespace engine::internal::onnx {

// The pixels along one axis that make up each sample. Both are floats, with a last axis for the taps.
struct AxisTaps {
  Value places;
  Value weights;
};

// The weight of a pixel at a distance, in Keys' cubic convolution with the coefficient `a`.
Value cubic_weight(const Value& distance, double a);

AxisTaps linear_taps(const Value& place);
AxisTaps cubic_taps(const Value& place, double a);
// Gives no weight to the taps outside [0, length).
AxisTaps without_outside(const AxisTaps& taps, const Length& length);
// Whole-numbered floats as int32 indices in [0, length), whatever they are.
Value clamped_indices(const Value& places, const Length& length);

// [samples..., taps, C]: the pixels of each combination of the axes' taps, times their weights. `images` is [N,
// spatial..., C], and `image_numbers` picks one for each sample. It broadcasts with the samples of each of `taps`.
Value weighted_pixels(const Value& images, const Value& image_numbers, const std::vector<AxisTaps>& taps);

}  // namespace engine::internal::onnx
