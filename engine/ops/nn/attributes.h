// Turning builders' options into attributes, and handing a node's attributes to the ops of its gradient.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/graph/op_def.h"
#include "engine/nn.h"

namespace engine::internal {

// The attributes of `node` that the op `type` has too, other than types.
Attrs attrs_for(std::string_view type, const NodeView& node);

// Such as "NHWC", for tensors of `rank`. Those of rank 3 are given a height of one and count as rank 4.
const char* format_name(nn::DataFormat format, int rank);
const char* padding_name(nn::Padding padding);

// One size for each axis of the op's input, from the option `name` of a builder whose input has `spatial_rank` axes.
std::vector<int64_t> sizes_by_axis(const std::vector<int64_t>& sizes, int spatial_rank, nn::DataFormat format,
                                   std::string_view name);

// Where the height goes when a one-dimensional input passes through a two-dimensional op.
constexpr int height_axis(nn::DataFormat format) { return format == nn::DataFormat::channels_first ? 2 : 1; }

}  // namespace engine::internal
