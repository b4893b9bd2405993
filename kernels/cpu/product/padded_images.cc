// Copies images into a border of zeros.
#include "kernels/cpu/product/padded_images.h"

#include <algorithm>
#include <cstring>

#include "engine/core/shape_math.h"

namespace engine::internal {

WindowSizes sizes_of(const Window& window, int64_t WindowAxis::* size) {
  return {window.axes[0].*size, window.axes[1].*size, window.axes[2].*size};
}

ImageLayout::ImageLayout(const WindowSizes& sizes, int64_t channels) : image(channels) {
  for (int axis = Window::kAxes - 1; axis >= 0; --axis) {
    steps[axis] = image;
    image = multiply_dims(image, sizes[axis]);
  }
}

PaddedImages::PaddedImages(int64_t batch, const WindowSizes& sizes, int64_t channels, DType dtype)
    : batch_(batch),
      sizes_(sizes),
      padded_(sizes),
      channels_(channels),
      element_(static_cast<int64_t>(size_of(dtype))) {}

void PaddedImages::cover(int axis, int64_t first, int64_t last) {
  before_[axis] = std::max<int64_t>(0, -first);
  padded_[axis] = add_dims(before_[axis], std::max(sizes_[axis], last + 1));
}

int64_t PaddedImages::scratch_bytes() const {
  // One more cache line gives even an empty copy an address.
  return has_border() ? add_dims(multiply_dims(multiply_dims(batch_, layout().image), element_), 64) : 0;
}

const std::byte* PaddedImages::pad(const std::byte* images, std::byte* scratch, ThreadPool& pool) const {
  if (!has_border()) return images;
  const double nanoseconds = 10 + static_cast<double>(line_bytes()) / 20;
  pool.parallel_for(batch_ * padded_[0] * padded_[1], nanoseconds, [&](int64_t begin, int64_t end, int) {
    pad_lines(images, begin, end - begin, scratch + begin * line_bytes());
  });
  return scratch;
}

const std::byte* PaddedImages::read_lines(const std::byte* images, int64_t first, int64_t count,
                                          std::byte* scratch) const {
  const int64_t top = first % padded_[1] - before_[1];
  if (padded_[0] == sizes_[0] && padded_[2] == sizes_[2] && top >= 0 && top + count <= sizes_[1])
    return images + (first / padded_[1] * sizes_[1] + top) * line_bytes();
  pad_lines(images, first, count, scratch);
  return scratch;
}

void PaddedImages::pad_lines(const std::byte* images, int64_t first, int64_t count, std::byte* scratch) const {
  const int64_t line = line_bytes(), pixel = channels_ * element_;
  const int64_t left = before_[2] * pixel, middle = sizes_[2] * pixel;
  std::byte* zeros = scratch;  // The border between two copied lines is filled as one stretch.
  for (int64_t row = first, end = first + count; row < end;) {
    const int64_t plane = row / padded_[1], image = plane / padded_[0], z = plane % padded_[0] - before_[0];
    const int64_t top = plane * padded_[1] + before_[1], plane_end = std::min(end, (plane + 1) * padded_[1]);
    const bool is_inside = z >= 0 && z < sizes_[0] && middle > 0;
    for (row = std::max(row, top); is_inside && row < std::min(plane_end, top + sizes_[1]); ++row) {
      std::byte* to = scratch + (row - first) * line + left;
      std::memset(zeros, 0, to - zeros);
      std::memcpy(to, images + ((image * sizes_[0] + z) * sizes_[1] + row - top) * middle, middle);
      zeros = to + middle;
    }
    row = plane_end;
  }
  std::memset(zeros, 0, scratch + count * line - zeros);
}

}  // namespace engine::internal
