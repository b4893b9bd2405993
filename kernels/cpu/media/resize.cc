// Resizing NHWC images, and its gradient: along each axis, a pixel is a weighted sum of one, two or four others.
#include <algorithm>
#include <vector>

#include "engine/device/kernel.h"
#include "kernels/common/resize_taps.h"

namespace engine::internal {

namespace {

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

// A function of its own, since closures made inside an `omp simd` loop are kept in memory, which leaves it scalar.
template <int kTaps, class From>
[[gnu::always_inline]] inline float blend(const From* channel, const Taps<kTaps>& row, int64_t line,
                                          const Taps<kTaps>& column, int64_t channels) {
  return row.interpolate([=](int64_t y) {
    return column.interpolate([=](int64_t x) { return static_cast<float>(channel[y * line + x * channels]); });
  });
}

template <int kTaps, class From, class To>
void resize_line(const Resizing<kTaps>& resizing, const From* image, const Taps<kTaps> row, To* to) {
  const int64_t channels = resizing.channels, line = resizing.line;
  for (const Taps<kTaps> column : resizing.columns) {
#pragma omp simd
    for (int64_t c = 0; c < channels; ++c) {
      if constexpr (kTaps == kNearest) {
        to[c] = image[row.at[0] * line + column.at[0] * channels + c];
      } else {
        to[c] = blend(image + c, row, line, column, channels);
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

}  // namespace engine::internal
