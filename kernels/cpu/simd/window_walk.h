// Visiting the windows of an op that treats each channel by itself, a packet of channels at a time.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "engine/device/thread_pool.h"
#include "engine/ops/nn/window.h"
#include "kernels/cpu/simd/lanes.h"

namespace engine::ENGINE_ISA {

// Adjacent output pixels for which the same taps fall inside the input. Offsets count elements, with the channels last.
struct Span {
  int64_t pixels;
  int64_t output;
  // Of the first such tap, in the input for the first pixel, and in a filter.
  int64_t input;
  int64_t filter;
  std::array<int64_t, internal::Window::kAxes> taps;
  // The first one of a block of channels, which the offsets include.
  int64_t channel = 0;

  int64_t tap_count() const { return taps[0] * taps[1] * taps[2]; }
};

// The work comes in rows: one for each image, output plane and output line.
class WindowWalk {
 public:
  explicit WindowWalk(const internal::Window& window) : window_(window) {
    const auto& axes = window.axes;
    int64_t input = channels(), filter = channels();
    for (int i = internal::Window::kAxes - 1; i >= 0; --i) {
      input_steps_[i] = input * axes[i].dilation;
      filter_steps_[i] = filter;
      input *= axes[i].input;
      filter *= axes[i].taps;
    }
    image_size_ = input;
    for (int64_t x = 0; x < axes[2].output; ++x) {
      const Run run = clip(axes[2], x);
      if (runs_.empty() || runs_.back().first_tap != run.first_tap || runs_.back().taps != run.taps)
        runs_.push_back(run);
      ++runs_.back().outputs;
    }
  }

  int64_t channels() const { return window_.input_channels; }
  int64_t rows() const { return window_.batch * rows_per_image(); }
  // How far apart the windows of adjacent pixels are.
  int64_t pixel_step() const { return window_.axes[2].stride * channels(); }

  // Asks for what the next row reads in place of `element`. Windows hop about too much for the processor to foresee it.
  template <class T>
  [[gnu::always_inline]] void prefetch_next_row(const T* element) const {
    const auto step = static_cast<uintptr_t>(window_.axes[1].stride * window_.axes[2].input * channels());
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(element) + step * sizeof(T)));
  }

  double row_nanoseconds() const {
    const int64_t line_packets = window_.axes[2].output * (channels() / kLanes<float> + 1);
    auto packets = static_cast<double>(line_packets);
    for (const internal::WindowAxis& axis : window_.axes)
      packets *= static_cast<double>(std::min(axis.taps, axis.input));
    return 10 + packets;
  }

  // Calls `work(begin, end)` on shares of the rows.
  template <class Work>
  void gather(internal::ThreadPool& pool, const Work& work) const {
    pool.parallel_for(rows(), row_nanoseconds(), [&](int64_t begin, int64_t end, int) { work(begin, end); });
  }

  // The same for work that adds to `images`, which start as zeros. Windows overlap, so a thread takes whole images.
  template <class T, class Work>
  void scatter(T* images, internal::ThreadPool& pool, const Work& work) const {
    const double nanoseconds = row_nanoseconds() * static_cast<double>(rows_per_image());
    pool.parallel_for(window_.batch, nanoseconds, [&](int64_t begin, int64_t end, int) {
      for (int64_t image = begin; image < end; ++image) {
        std::fill_n(images + image * image_size_, image_size_, T{0});
        work(image * rows_per_image(), (image + 1) * rows_per_image());
      }
    });
  }

  template <class Work>
  void for_each_span(int64_t begin, int64_t end, const Work& work) const {
    const auto& axes = window_.axes;
    for (int64_t row = begin; row < end; ++row) {
      const int64_t plane = row / axes[1].output;
      const Run z = clip(axes[0], plane % axes[0].output), y = clip(axes[1], row % axes[1].output);
      const int64_t line = (plane / axes[0].output * axes[0].input + z.input) * axes[1].input + y.input;
      for (const Run& x : runs_) {
        work(Span{.pixels = x.outputs,
                  .output = (row * axes[2].output + x.output) * channels(),
                  .input = (line * axes[2].input + x.input) * channels(),
                  .filter = z.first_tap * filter_steps_[0] + y.first_tap * filter_steps_[1] + x.first_tap * channels(),
                  .taps = {z.taps, y.taps, x.taps}});
      }
    }
  }

  // Calls `work<kPixels>(block, lanes)` for each packet of channels of `kMostPixels` pixels at once, or else of one.
  template <class T, int kMostPixels, class Work>
  [[gnu::flatten]] void for_each_block(int64_t begin, int64_t end, Work work) const {
    const int64_t channel_count = channels();
    for_each_span(begin, end, [&](const Span& span) {
      const auto visit = [&]<int kPixels>(int64_t pixel) {
        const int64_t output = span.output + pixel * channel_count, input = span.input + pixel * pixel_step();
        for (int64_t c = 0; c < channel_count; c += kLanes<T>) {
          work.template operator()<kPixels>(Span{kPixels, output + c, input + c, span.filter + c, span.taps, c},
                                            Lanes<T>(channel_count - c));
        }
      };
      int64_t pixel = 0;
      if constexpr (kMostPixels > 1) {
        for (; pixel + kMostPixels <= span.pixels; pixel += kMostPixels) visit.template operator()<kMostPixels>(pixel);
      }
      for (; pixel < span.pixels; ++pixel) visit.template operator()<1>(pixel);
    });
  }

  // Calls `work(input, filter)` with the offsets of each tap of the first pixel, in row-major order.
  template <class Work>
  void for_each_tap(const Span& span, const Work& work) const {
    for (int64_t z = 0; z < span.taps[0]; ++z) {
      for (int64_t y = 0; y < span.taps[1]; ++y) {
        const int64_t input = span.input + z * input_steps_[0] + y * input_steps_[1];
        const int64_t filter = span.filter + z * filter_steps_[0] + y * filter_steps_[1];
        for (int64_t x = 0; x < span.taps[2]; ++x) work(input + x * input_steps_[2], filter + x * filter_steps_[2]);
      }
    }
  }

 private:
  // Outputs along one axis with the same taps inside the input, and where the first of those taps lies.
  struct Run {
    int64_t output;
    int64_t outputs;
    int64_t first_tap;
    int64_t taps;
    int64_t input;
  };

  static Run clip(const internal::WindowAxis& axis, int64_t output) {
    const int64_t start = output * axis.stride - axis.padding;
    const auto taps_before = [&](int64_t position) {
      return std::clamp<int64_t>((position - start + axis.dilation - 1) / axis.dilation, 0, axis.taps);
    };
    const int64_t first = taps_before(0);
    return {output, 0, first, taps_before(axis.input) - first, start + first * axis.dilation};
  }

  int64_t rows_per_image() const { return window_.axes[0].output * window_.axes[1].output; }

  internal::Window window_;
  std::array<int64_t, internal::Window::kAxes> input_steps_;
  std::array<int64_t, internal::Window::kAxes> filter_steps_;
  int64_t image_size_;
  std::vector<Run> runs_;
};

}  // namespace engine::ENGINE_ISA
