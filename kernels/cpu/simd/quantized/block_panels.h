// A QuantizedMatrix in the order in which its product reads it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/ops/quantized/blocks.h"
#include "kernels/cpu/simd/quantized/tiling.h"

namespace engine::ENGINE_ISA {

// A block is cut into steps of this many elements, and its last step is filled with zeros.
inline constexpr int kStepDepth = 32;

// A panel holds kPanelColumns rows of the matrix, a lane for each, block after block. A block is its scales, any zero
// points, and its steps. A step is the left half's packets and then the right half's: eight quads of 8-bit codes, or
// four packets with a quad in the low nibbles and the next in the high ones. Codes of 2 bits take a nibble too.
struct BlockPanels {
  explicit BlockPanels(const internal::BlockLayout& source);

  // Writes `panel_bytes` bytes.
  void pack(const uint8_t* codes, const void* scales, const void* zero_points, int64_t panel, std::byte* to) const;

  internal::BlockLayout layout;
  int64_t panels, block_steps;
  // Scales and zero points are float16 where that is exact and quick to read, and otherwise float32.
  bool has_half_scales, has_half_zero_points;
  int64_t scale_bytes, zero_point_bytes, step_bytes, panel_bytes;
};

}  // namespace engine::ENGINE_ISA
