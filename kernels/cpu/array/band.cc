// The kernel of MatrixBandPart.
#include <algorithm>
#include <cstring>

#include "kernels/cpu/array/array_kernels.h"

namespace engine::internal {
namespace {

Kernel band_part_kernel(KernelSetup& setup) {
  const int64_t rows = setup.output_shape()[-2];
  const int64_t columns = setup.output_shape()[-1];
  const int64_t lines = setup.output_shape().num_elements() / columns;
  const int64_t below = *setup.integer(1) < 0 ? rows : *setup.integer(1);
  const int64_t above = *setup.integer(2) < 0 ? columns : *setup.integer(2);
  const auto width = static_cast<int64_t>(size_of(setup.output_type()));
  return [=](const KernelCall& call) {
    const int64_t bytes = columns * width;
    call.pool().parallel_for(lines, 10 + 0.04 * static_cast<double>(bytes), [&](int64_t begin, int64_t end, int) {
      for (int64_t line = begin; line < end; ++line) {
        const int64_t row = line % rows;
        const int64_t first = std::clamp<int64_t>(row - below, 0, columns) * width;
        const int64_t last = std::min(row + above + 1, columns) * width;
        std::byte* to = call.output<std::byte>() + line * bytes;
        std::memset(to, 0, first);
        std::memcpy(to + first, call.input<std::byte>(0) + line * bytes + first, last - first);
        std::memset(to + last, 0, bytes - last);
      }
    });
  };
}

}  // namespace

void register_band_kernels(KernelTable& table) {
  table.add({.op = "MatrixBandPart", .types = kPlain, .prepare = band_part_kernel});
}

}  // namespace engine::internal
