// The inner loops of the product of floats and a matrix that is quantized in blocks.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cpu/simd/quantized/block_panels.h"

namespace engine::ENGINE_ISA {

// A step of a row, rounded to signed bytes.
struct Slice {
  int32_t quads[kStepDepth / 4];
  float scale;
  float total;  // Of the bytes.
};

// Leaves in `step` what the slice lacks. NaN or an infinity makes the scale NaN.
void cut_slice(float (&step)[kStepDepth], Slice& slice);

// Adds the products of a panel with `count` rows to `sums`, two packets for each.
using PanelLoop = void (*)(const BlockPanels& panels, const std::byte* panel, const std::byte* rows, int64_t count,
                           Packet<float>* sums);

// For rows that are, step after step, `count` Slices.
PanelLoop slice_loop(int bits, int64_t count);
// For rows that are, step after step, `count` times kStepDepth floats.
PanelLoop float_loop(int bits);

}  // namespace engine::ENGINE_ISA
