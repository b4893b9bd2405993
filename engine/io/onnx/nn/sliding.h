// The sliding windows of ONNX's convolutions and pools, and the layout in which our ops take their images.
#pragma once

#include <string>

#include "engine/io/onnx/nn/length.h"

namespace engine::internal::onnx {

// [N, C, spatial...] as [N, spatial..., C], and back. The compiler cancels these between neighbouring ops.
Value to_channels_last(const Value& x, int rank);
Value to_channels_first(const Value& x, int rank);

// The attribute `name`, which has `count` elements of at least `least`. They are all `least` if it is absent.
Integers sizes_attr(const NodeContext& node, std::string_view name, int count, int64_t least);

// The attributes strides, dilations, pads and auto_pad, for a kernel of the given lengths.
struct Sliding {
  Sliding(const NodeContext& node, Lengths kernel_lengths);

  int axes() const { return static_cast<int>(kernel.size()); }
  // From the first tap to the last.
  Length extent(int axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  bool pads_to_same() const { return auto_pad.starts_with("SAME"); }
  bool has_known_padding() const;
  bool has_padding() const;
  bool is_dilated() const;

  // Works out the padding that auto_pad asks for, given images whose spatial axes begin at `first`.
  void fit(const Value& images, int first);
  // Shares `total` between the two ends. The odd one goes to the front unless auto_pad is SAME_UPPER.
  void share_padding(int axis, const Length& total);

  // The number of windows over an axis of that length.
  Length count(int axis, const Length& input) const;
  // [windows, taps]: where each tap falls, which is outside [0, input) in the padding.
  Value taps(int axis, const Length& input) const;
  // As the op Pad takes them, for channels-last images.
  Operand paddings() const;

  Lengths kernel;
  Integers strides, dilations;
  Lengths before, after;
  std::string auto_pad;
};

// The node's convolution of images [N, C, spatial...] with weights [M, C / group, kernel...]. `bias` may be empty.
Value convolve_channels_first(const NodeContext& node, const Value& images, const Value& weights, const Value& bias);

}  // namespace engine::internal::onnx
