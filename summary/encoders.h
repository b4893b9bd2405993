// From tensors to summary items. The checks take partly known shapes, so shape rules and plain calls share them.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "engine/summary.h"

namespace engine::internal {

// How floats become pixels.
struct PixelRule {
  // TensorFlow 1's way: the largest value is white, and zero is grey if there are negative ones. Otherwise 0 is black
  // and 1 is white, unless the image goes beyond them.
  bool stretch = false;
  // For a pixel with NaN or an infinity.
  std::array<uint8_t, 4> bad_color = {255, 0, 0, 255};
};

void check_buckets(int64_t buckets);
void check_images(const Shape& shape, int64_t max_outputs);
void check_audio(const Shape& shape, int64_t max_outputs);
void check_videos(const Shape& shape, float frames_per_second, int64_t max_outputs);
void check_text(const Shape& shape);
void check_pr_curve(const Shape& labels, const Shape& predictions, int64_t thresholds);

summary::Item histogram_item(std::string_view tag, const Tensor& values, int64_t buckets);
// From the counts of equally wide buckets that reach from `low` to `high`.
summary::Item histogram_item(std::string_view tag, double low, double high, std::span<const int64_t> counts);
summary::Item image_item(std::string_view tag, const Tensor& images, int64_t max_outputs, const PixelRule& rule = {});
summary::Item audio_item(std::string_view tag, const Tensor& samples, float sample_rate, int64_t max_outputs);
summary::Item video_item(std::string_view tag, const Tensor& videos, float frames_per_second, int64_t max_outputs);
summary::Item text_item(std::string_view tag, const Tensor& strings, bool markdown);
summary::Item pr_curve_item(std::string_view tag, const Tensor& labels, const Tensor& predictions, int64_t thresholds);

}  // namespace engine::internal
