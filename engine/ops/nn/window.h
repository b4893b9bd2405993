// The geometry of convolutions and pooling, worked out once for both shape rules and kernels.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "engine/graph/op_def.h"

namespace engine::internal {

// Output position o reads the input at o * stride - padding + t * dilation, for each tap t.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding = 0;
};

// Sizes are -1 where they are unknown.
struct Window {
  static constexpr int kAxes = 3;

  int rank = 0;
  bool channels_first = false;
  int64_t batch = 0;
  int64_t input_channels = 0;
  int64_t output_channels = 0;
  int64_t groups = 1;
  // Depth, height and width. Two-dimensional ops have a depth of one.
  std::array<WindowAxis, kAxes> axes;

  Shape output_shape() const;
};

// Whether the node's data_format puts the channels first. It must be a format for tensors of `rank`.
bool has_channels_first(const NodeView& node, int rank);

// These check the node's attributes, and the shapes, whose ranks must be known. `ksize` and `strides` have an element
// for each axis of the input; without them, they are the node's attributes.
Window convolution_window(const NodeView& node, const Shape& input, const Shape& filter);
Window pooling_window(const NodeView& node, const Shape& input, std::span<const int64_t> ksize,
                      std::span<const int64_t> strides);
Window pooling_window(const NodeView& node, const Shape& input);

}  // namespace engine::internal
