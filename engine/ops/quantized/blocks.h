// The layout of a QuantizedMatrix, as kernels and importers see it.
#pragma once

#include <cstdint>

#include "engine/graph/op_def.h"

namespace engine::internal {

// Of a node whose shapes are known, and whose inputs from `first` on are the codes, the scales and any zero points.
struct BlockLayout {
  BlockLayout(const NodeView& node, int first);

  // The code at `index` of a packed run.
  int code(const uint8_t* bytes, int64_t index) const {
    return bytes[index * bits / 8] >> (index * bits % 8) & ((1 << bits) - 1);
  }

  // `zero_points` are uint8 or float32, or null.
  float zero_point(const void* zero_points, int64_t row, int64_t block) const {
    if (zero_points == nullptr) return static_cast<float>(1 << (bits - 1));
    if (zero_point_type == float32) return static_cast<const float*>(zero_points)[row * blocks + block];
    return static_cast<float>(code(static_cast<const uint8_t*>(zero_points) + row * ((blocks * bits + 7) / 8), block));
  }

  bool has_zero_points() const { return zero_point_type != DType::invalid; }
  bool has_readable_zero_points() const { return !is_floating(zero_point_type) || zero_point_type == float32; }

  int bits;
  int64_t rows, columns, blocks, block_bytes, block_size;
  DType scale_type, zero_point_type;
};

// uint8 [..., n] as the [..., n * 8 / bits] codes that it holds.
Value unpack_codes(const Value& bytes, int64_t bits);

}  // namespace engine::internal
