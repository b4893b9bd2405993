// Resizing NHWC images, and its gradient: along each axis, a pixel is a weighted sum of one, two or four others.
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "engine/device/kernel.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

constexpr int kNearest = 1, kLinear = 2, kCubic = 4;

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

template <int kTaps>
struct Resizing {
  Resizing(const NodeView& node, const Shape& original, const Shape& resized)
      : batch(original[0]),
        channels(original[3]),
        line(original[2] * channels),
        image(original[1] * line),
        rows(taps_along<kTaps>(node, original[1], resized[1])),
        columns(taps_along<kTaps>(node, original[2], resized[2])) {}

  int64_t resized_line() const { return std::ssize(columns) * channels; }
  double line_nanoseconds() const { return static_cast<double>(resized_line()) * kTaps * kTaps / 2; }

  int64_t batch;
  int64_t channels;
  // The elements in a line and in an image of the original.
  int64_t line;
  int64_t image;
  std::vector<Taps<kTaps>> rows;
  std::vector<Taps<kTaps>> columns;
};

template <int kTaps, class From, class To>
void resize_line(const Resizing<kTaps>& resizing, const From* image, const Taps<kTaps> row, To* to) {
  const int64_t channels = resizing.channels, line = resizing.line;
  for (const Taps<kTaps> column : resizing.columns) {
#pragma omp simd
    for (int64_t c = 0; c < channels; ++c) {
      if constexpr (kTaps == kNearest) {
        to[c] = image[row.at[0] * line + column.at[0] * channels + c];
      } else {
        to[c] = row.interpolate([=](int64_t y) {
          return column.interpolate([=](int64_t x) { return static_cast<float>(image[y * line + x * channels + c]); });
        });
      }
    }
    to += channels;
  }
}

template <int kTaps, class From, class To>
void spread_line(const Resizing<kTaps>& resizing, const From* grad, const Taps<kTaps>& row, To* image) {
  const int64_t channels = resizing.channels;
  for (const Taps<kTaps>& column : resizing.columns) {
    for (int y = 0; y < kTaps; ++y) {
      for (int x = 0; x < kTaps; ++x) {
        To* to = image + row.at[y] * resizing.line + column.at[x] * channels;
        const auto weight = static_cast<From>(row.weights[y] * column.weights[x]);
#pragma omp simd
        for (int64_t c = 0; c < channels; ++c) to[c] += grad[c] * weight;
      }
    }
    grad += channels;
  }
}

// Interpolation gives float32 whatever it is given.
template <int kTaps, class T>
using Resized = std::conditional_t<kTaps == kNearest, T, float>;

template <int kTaps>
Kernel prepare_resize(KernelSetup& setup) {
  const Resizing<kTaps> resizing(setup, setup.input_shape(0), setup.output_shape());
  return dispatch_wide(setup.input_type(0), [&]<class T>(T) -> Kernel {
    return [resizing](const KernelCall& call) {
      const int64_t height = std::ssize(resizing.rows);
      call.pool().parallel_for(
          resizing.batch * height, resizing.line_nanoseconds(), [&](int64_t begin, int64_t end, int) {
            for (int64_t line = begin; line < end; ++line) {
              resize_line(resizing, call.input<T>(0) + line / height * resizing.image, resizing.rows[line % height],
                          call.output<Resized<kTaps, T>>() + line * resizing.resized_line());
            }
          });
    };
  });
}

template <int kTaps>
Kernel prepare_resize_grad(KernelSetup& setup) {
  const Resizing<kTaps> resizing(setup, setup.output_shape(), setup.input_shape(0));
  const auto prepare = [&]<class T>(T) -> Kernel {
    return [resizing](const KernelCall& call) {
      const int64_t height = std::ssize(resizing.rows);
      const double nanoseconds = resizing.line_nanoseconds() * static_cast<double>(height);
      call.pool().parallel_for(resizing.batch, nanoseconds, [&](int64_t begin, int64_t end, int) {
        std::fill(call.output<T>() + begin * resizing.image, call.output<T>() + end * resizing.image, T{0});
        for (int64_t line = begin * height; line < end * height; ++line) {
          spread_line(resizing, call.input<Resized<kTaps, T>>(0) + line * resizing.resized_line(),
                      resizing.rows[line % height], call.output<T>() + line / height * resizing.image);
        }
      });
    };
  };
  if constexpr (kTaps == kNearest) {
    return dispatch_wide(setup.output_type(), prepare);
  } else {
    return dispatch<float, double>(setup.output_type(), prepare);
  }
}

}  // namespace

void register_resize_kernels(KernelTable& table) {
  table.add({.op = "ResizeNearestNeighbor", .types = kWideNumbers, .prepare = prepare_resize<kNearest>});
  table.add({.op = "ResizeBilinear", .types = kWideNumbers, .prepare = prepare_resize<kLinear>});
  table.add({.op = "ResizeBicubic", .types = kWideNumbers, .prepare = prepare_resize<kCubic>});
  table.add({.op = "ResizeNearestNeighborGrad", .types = kWideNumbers, .prepare = prepare_resize_grad<kNearest>});
  table.add({.op = "ResizeBilinearGrad", .types = kWideFloats, .prepare = prepare_resize_grad<kLinear>});
  table.add({.op = "ResizeBicubicGrad", .types = kWideFloats, .prepare = prepare_resize_grad<kCubic>});
}

}  // namespace engine::ENGINE_ISA
