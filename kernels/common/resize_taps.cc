// The taps of nearest, bilinear and bicubic resizing.
#include "kernels/common/resize_taps.h"

#include <algorithm>
#include <cmath>

namespace engine::internal {
namespace {

// Keys's cubic convolution kernel.
float cubic_weight(double distance, double a) {
  if (distance <= 1) return static_cast<float>(((a + 2) * distance - (a + 3)) * distance * distance + 1);
  return static_cast<float>(((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a);
}

// With half-pixel centres the kernel is gentler and leaves out pixels beyond the edge; otherwise the edge repeats.
Taps<kCubic> cubic_taps(float position, int64_t size, bool half_pixel) {
  // TensorFlow reads the weights from a table of this many steps, and trained models have seen that rounding.
  constexpr float kSteps = 1024;
  const float whole = std::floor(position), fraction = std::rint((position - whole) * kSteps) / kSteps;
  Taps<kCubic> taps;
  float total = 0;
  for (int i = 0; i < kCubic; ++i) {
    const int64_t at = static_cast<int64_t>(whole) - 1 + i;
    taps.at[i] = std::clamp<int64_t>(at, 0, size - 1);
    const float weight = cubic_weight(std::abs(static_cast<float>(i - 1) - fraction), half_pixel ? -0.5 : -0.75);
    taps.weights[i] = half_pixel && taps.at[i] != at ? 0 : weight;
    total += taps.weights[i];
  }
  for (float& weight : taps.weights) weight /= total;
  return taps;
}

}  // namespace

// Positions are float32, as in TensorFlow, since their rounding decides which pixel is the nearest.
template <int kTaps>
std::vector<Taps<kTaps>> taps_along(const NodeView& node, int64_t original, int64_t resized) {
  const bool corners = node.attr<bool>("align_corners"), half_pixel = node.attr<bool>("half_pixel_centers");
  const int64_t inset = corners && resized > 1 ? 1 : 0;
  const float scale = static_cast<float>(original - inset) / static_cast<float>(resized - inset);
  const auto pixel = [&](float position) {
    return std::clamp<int64_t>(static_cast<int64_t>(position), 0, original - 1);
  };
  std::vector<Taps<kTaps>> all(resized);
  for (int64_t i = 0; i < resized; ++i) {
    // Stored, so that no instruction set fuses this product into the subtraction below and rounds differently.
    const volatile float scaled = (static_cast<float>(i) + (half_pixel ? 0.5F : 0)) * scale;
    const float position = half_pixel && kTaps != kNearest ? scaled - 0.5F : scaled;
    if constexpr (kTaps == kNearest) {
      all[i] = {{pixel(corners ? std::round(position) : position)}, {1}};
    } else if constexpr (kTaps == kLinear) {
      const float fraction = position - std::floor(position);
      all[i] = {{pixel(std::floor(position)), pixel(std::ceil(position))}, {1 - fraction, fraction}};
    } else {
      all[i] = cubic_taps(position, original, half_pixel);
    }
  }
  return all;
}

template std::vector<Taps<kNearest>> taps_along(const NodeView&, int64_t, int64_t);
template std::vector<Taps<kLinear>> taps_along(const NodeView&, int64_t, int64_t);
template std::vector<Taps<kCubic>> taps_along(const NodeView&, int64_t, int64_t);

}  // namespace engine::internal
