// Histograms, pixels and curves from tensors.
#include "summary/encoders.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/codecs/image.h"
#include "engine/codecs/wav.h"
#include "engine/core/shape_math.h"
#include "engine/core/types.h"
#include "kernels/scalar/buckets.h"
#include "summary/values.h"

namespace engine::internal {
namespace {

constexpr int64_t kMostBuckets = 1'000'000;

void require_type(const Tensor& tensor, TypeSet allowed, std::string_view what) {
  if (!allowed.contains(tensor.dtype())) fail("{} cannot be {}, only {}", what, tensor.dtype(), to_text(allowed));
}

void check_max_outputs(int64_t max_outputs) {
  require(max_outputs >= 1, "the number of items to log must be at least 1, not {}", max_outputs);
}

void check_frame(const Shape& shape) {
  const int64_t channels = shape[-1];
  require(channels < 0 || channels == 1 || channels == 3 || channels == 4,
          "an image has 1, 3 or 4 channels, on its last axis, and the shape is {}", shape);
  require(shape[-2] != 0 && shape[-3] != 0, "an image needs at least one pixel, and the shape is {}", shape);
}

// A view of one item of a batch.
Tensor row(const Tensor& batch, int64_t index) {
  const auto* first = static_cast<const char*>(batch.data()) + batch.byte_size() / batch.shape()[0] * index;
  return Tensor::wrap(batch.dtype(), sub_shape(batch.shape(), 1), first);
}

// Of the finite numbers; `first` exceeds `second` if there are none.
template <class T>
std::pair<double, double> finite_range(std::span<const T> numbers) {
  T low = std::numeric_limits<T>::max(), high = -low;
  for (const T number : numbers) {
    if (std::isfinite(number)) low = std::min(low, number), high = std::max(high, number);
  }
  return {low, high};
}

template <class T>
summary::Item count_buckets(std::string_view tag, std::span<const T> numbers, int64_t wanted) {
  const auto [low, high] = finite_range(numbers);
  const scalar::Buckets buckets(low, high, wanted);
  std::vector<int64_t> counts(low > high ? 0 : buckets.count);
  for (const T number : numbers) {
    if (std::isfinite(number)) ++counts[buckets.find(number)];
  }
  return histogram_item(tag, low, high, counts);
}

Tensor to_pixels(const Tensor& image, const PixelRule& rule) {
  if (image.dtype() == uint8) return image;
  const Tensor wide = image.cast(float64);
  const std::span<const double> numbers = wide.values<double>();
  const auto [low, high] = finite_range(numbers);
  double scale = 0, offset = 0;
  if (!rule.stretch) {
    const double black = std::min(low, 0.0), white = std::max(high, 1.0);
    scale = 127.5 / (white / 2 - black / 2);
    offset = 0.5 - black * scale;
  } else {
    const double largest = low < 0 ? std::max(-low, high) : high;
    if (largest >= 1e-6) scale = (low < 0 ? 127 : 255) / largest;
    if (low < 0) offset = 128;
  }
  Tensor pixels = Tensor::uninitialized(uint8, image.shape());
  const std::span<uint8_t> bytes = pixels.values<uint8_t>();
  const size_t channels = image.shape()[-1];
  for (size_t first = 0; first < numbers.size(); first += channels) {
    const auto pixel = numbers.subspan(first, channels);
    const bool finite = std::ranges::all_of(pixel, [](double number) { return std::isfinite(number); });
    for (size_t i = 0; i < channels; ++i) {
      bytes[first + i] = finite ? uint8_t(std::clamp(pixel[i] * scale + offset, 0.0, 255.0)) : rule.bad_color[i];
    }
  }
  return pixels;
}

template <class Encode>
std::vector<std::string> encode_batch(const Tensor& batch, int64_t max_outputs, const Encode& encode) {
  std::vector<std::string> files;
  for (int64_t i = 0; i < std::min(batch.shape()[0], max_outputs); ++i) files.push_back(encode(row(batch, i)));
  return files;
}

summary::Item item(std::string_view tag, std::string_view kind, decltype(summary::Item::data) data) {
  return {std::string(tag), std::string(kind), std::move(data)};
}

}  // namespace

void check_buckets(int64_t buckets) {
  require(buckets >= 1 && buckets <= kMostBuckets, "a histogram has from 1 to {} buckets, not {}", kMostBuckets,
          buckets);
}

void check_images(const Shape& shape, int64_t max_outputs) {
  check_frame(with_rank(shape, 4, "a batch of images"));
  check_max_outputs(max_outputs);
}

void check_audio(const Shape& shape, int64_t max_outputs) {
  require(!shape.has_rank() || shape.rank() == 2 || (shape.rank() == 3 && shape[2] != 0),
          "audio has the shape [batch, frames] or [batch, frames, channels], not {}", shape);
  check_max_outputs(max_outputs);
}

void check_videos(const Shape& shape, float frames_per_second, int64_t max_outputs) {
  check_frame(with_rank(shape, 5, "a batch of videos"));
  require(shape[1] != 0, "a video needs at least one frame, and the shape is {}", shape);
  require(frames_per_second > 0, "frames_per_second must be positive, not {}", frames_per_second);
  check_max_outputs(max_outputs);
}

void check_text(const Shape& shape) {
  require(shape.rank() <= 2, "text is a scalar, a vector or a matrix, and the shape is {}", shape);
}

void check_pr_curve(const Shape& labels, const Shape& predictions, int64_t thresholds) {
  require(labels.is_compatible_with(predictions), "the labels have the shape {}, but the predictions {}", labels,
          predictions);
  require(thresholds >= 2 && thresholds <= kMostBuckets, "a curve has from 2 to {} thresholds, not {}", kMostBuckets,
          thresholds);
}

summary::Item histogram_item(std::string_view tag, const Tensor& values, int64_t buckets) {
  require_type(values, kPlain, "the values of a histogram");
  check_buckets(buckets);
  const Tensor numbers = values.dtype() == float32 ? values : values.cast(float64);
  return dispatch<float, double>(numbers.dtype(),
                                 [&]<class T>(T) { return count_buckets(tag, numbers.values<T>(), buckets); });
}

summary::Item histogram_item(std::string_view tag, double low, double high, std::span<const int64_t> counts) {
  const auto edge = [&](size_t i) {
    return std::lerp(low, high, static_cast<double>(i) / static_cast<double>(counts.size()));
  };
  summary::Histogram histogram;
  for (size_t i = 0; i < counts.size(); ++i) histogram.buckets.push_back({edge(i), edge(i + 1), double(counts[i])});
  return item(tag, kHistograms, std::move(histogram));
}

summary::Item image_item(std::string_view tag, const Tensor& images, int64_t max_outputs, const PixelRule& rule) {
  require_type(images, kFloats | TypeSet{uint8}, "images");
  check_images(images.shape(), max_outputs);
  const auto encode = [&](const Tensor& image) { return encode_png(to_pixels(image, rule)); };
  return item(tag, kImages,
              summary::Images{images.shape()[2], images.shape()[1], encode_batch(images, max_outputs, encode)});
}

summary::Item audio_item(std::string_view tag, const Tensor& samples, float sample_rate, int64_t max_outputs) {
  require_type(samples, kFloats, "audio");
  check_audio(samples.shape(), max_outputs);
  const auto encode = [&](const Tensor& clip) {
    return encode_wav(clip.cast(float32).reshaped({clip.shape()[0], clip.rank() == 2 ? clip.shape()[1] : 1}),
                      sample_rate);
  };
  return item(tag, kAudio, summary::Audio{encode_batch(samples, max_outputs, encode)});
}

summary::Item video_item(std::string_view tag, const Tensor& videos, float frames_per_second, int64_t max_outputs) {
  require_type(videos, kFloats | TypeSet{uint8}, "videos");
  check_videos(videos.shape(), frames_per_second, max_outputs);
  const auto encode = [&](const Tensor& video) { return encode_gif(to_pixels(video, {}), frames_per_second); };
  return item(tag, kImages,
              summary::Images{videos.shape()[3], videos.shape()[2], encode_batch(videos, max_outputs, encode)});
}

summary::Item text_item(std::string_view tag, const Tensor& strings, bool markdown) {
  require_type(strings, {DType::string}, "text");
  check_text(strings.shape());
  return item(tag, kText, markdown ? strings : to_literal(strings));
}

summary::Item pr_curve_item(std::string_view tag, const Tensor& labels, const Tensor& predictions, int64_t thresholds) {
  require_type(labels, kPlain, "labels");
  require_type(predictions, kFloats, "predictions");
  check_pr_curve(labels.shape(), predictions.shape(), thresholds);
  const std::vector<bool> truths = labels.to_vector<bool>();
  const std::vector<float> scores = predictions.to_vector<float>();
  // By the highest threshold that an example reaches, and then by every one that it reaches.
  std::vector<double> positives(thresholds), negatives(thresholds);
  for (size_t i = 0; i < scores.size(); ++i) {
    if (std::isnan(scores[i])) continue;
    const auto reached = static_cast<int64_t>(std::clamp(scores[i], 0.0f, 1.0f) * static_cast<float>(thresholds - 1));
    ++(truths[i] ? positives : negatives)[reached];
  }
  for (int64_t i = thresholds - 1; i > 0; --i) positives[i - 1] += positives[i], negatives[i - 1] += negatives[i];

  Tensor curve(float32, {6, thresholds});
  for (int64_t i = 0; i < thresholds; ++i) {
    const double hits = positives[i], alarms = negatives[i];
    const double precision = hits / std::max(hits + alarms, 1.0), recall = hits / std::max(positives[0], 1.0);
    const double column[] = {hits, alarms, negatives[0] - alarms, positives[0] - hits, precision, recall};
    for (int k = 0; k < 6; ++k) curve.values<float>()[k * thresholds + i] = static_cast<float>(column[k]);
  }
  return item(tag, kPrCurves, curve);
}

}  // namespace engine::internal
