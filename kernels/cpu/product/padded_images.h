// The layout of images and filters, and images within a border of zeros.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "engine/device/thread_pool.h"
#include "engine/ops/nn/window.h"

namespace engine::internal {

using WindowSizes = std::array<int64_t, Window::kAxes>;

WindowSizes sizes_of(const Window& window, int64_t WindowAxis::* size);

// The steps, in elements, through a batch of dense images or through a filter.
struct ImageLayout {
  ImageLayout(const WindowSizes& sizes, int64_t channels);

  WindowSizes steps;
  int64_t image;
};

// A batch of images within a border of zeros, so that no window needs a bounds check.
class PaddedImages {
 public:
  PaddedImages(int64_t batch, const WindowSizes& sizes, int64_t channels, DType dtype);

  // Makes the positions [first, last] of an axis readable.
  void cover(int axis, int64_t first, int64_t last);

  bool has_border() const { return padded_ != sizes_; }
  ImageLayout layout() const { return {padded_, channels_}; }
  int64_t before(int axis) const { return before_[axis]; }
  int64_t lines_per_plane() const { return padded_[1]; }
  int64_t line_bytes() const { return padded_[2] * channels_ * element_; }

  int64_t scratch_bytes() const;
  // The images themselves if they need no border, and otherwise a copy in `scratch`.
  const std::byte* pad(const std::byte* images, std::byte* scratch, ThreadPool& pool) const;
  // The same for some lines of the padded batch. Those that touch no border are not copied either.
  const std::byte* read_lines(const std::byte* images, int64_t first, int64_t count, std::byte* scratch) const;

 private:
  void pad_lines(const std::byte* images, int64_t first, int64_t count, std::byte* scratch) const;

  int64_t batch_;
  WindowSizes sizes_;
  WindowSizes padded_;
  WindowSizes before_ = {};
  int64_t channels_;
  int64_t element_;
};

}  // namespace engine::internal
