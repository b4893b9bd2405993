// Which pixels of an image make up each one of a resized image, and with which weights.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/graph/op_def.h"

namespace engine::internal {

inline constexpr int kNearest = 1, kLinear = 2, kCubic = 4;

// The original pixels along one axis that make up a resized one. The weights add up to one.
template <int kTaps>
struct Taps {
  std::array<int64_t, kTaps> at;
  std::array<float, kTaps> weights;

  // As differences from the first tap, so that a flat region keeps its exact value.
  template <class Read>
  float interpolate(const Read& read) const {
    const float first = read(at[0]);
    float value = first;
#pragma GCC unroll 4
    for (int i = 1; i < kTaps; ++i) value += (read(at[i]) - first) * weights[i];
    return value;
  }
};

// For each of the `resized` pixels along an axis that had `original`.
template <int kTaps>
std::vector<Taps<kTaps>> taps_along(const NodeView& node, int64_t original, int64_t resized);

}  // namespace engine::internal
