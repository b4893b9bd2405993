// Kernels for the diagonals and bands of matrices.
#include "engine/ops/array/diagonals.h"

#include <cstring>

#include "engine/core/shape_math.h"
#include "kernels/cpu/array_kernels.h"
#include "kernels/cpu/strided_copy.h"

namespace engine::internal {
namespace {

// Copies each diagonal of the band between its packed row and the matrices.
void add_diagonals(CopyList& copies, int source, const Band& band, const Shape& matrices, bool packs) {
  const int64_t rows = matrices[-2];
  const int64_t columns = matrices[-1];
  const int64_t batch = sub_shape(matrices, 0, -2).num_elements();
  const int64_t longest = band.longest(rows, columns);
  for (int64_t k = std::max(band.lower, 1 - rows); k <= std::min(band.upper, columns - 1); ++k) {
    const int64_t length = Band{k, k}.longest(rows, columns);
    const bool left = (k >= 0 && band.upper_left) || (k <= 0 && band.lower_left);
    const int64_t packed_start = (band.upper - k) * longest + (left ? 0 : longest - length);
    const int64_t start = k >= 0 ? k : -k * columns;
    const int64_t packed_size = band.count() * longest;
    copies.add(source,
               packs
                   ? CopyBlock{{{batch, rows * columns, packed_size}, {length, columns + 1, 1}}, start, packed_start}
                   : CopyBlock{{{batch, packed_size, rows * columns}, {length, 1, columns + 1}}, packed_start, start});
  }
}

// The padding value, which versions 2 and 3 take last, fills what the diagonals leave.
Kernel diag_kernel(const KernelSetup& setup, bool packs) {
  const Shape& result = setup.output_shape();
  CopyList copies(setup);
  copies.add(setup.input_count() > 1 ? setup.input_count() - 1 : CopyList::kZero, repeated_block(result, result));
  add_diagonals(copies, 0, *band_of(setup, 1), packs ? setup.input_shape(0) : result, packs);
  return copies.kernel();
}

Kernel set_diag_kernel(KernelSetup& setup) {
  const Shape& result = setup.output_shape();
  CopyList copies(setup);
  copies.add(0, dense_block(result, result, result));
  add_diagonals(copies, 1, *band_of(setup, 2), result, false);
  return copies.kernel();
}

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

void register_diagonal_kernels(KernelTable& table) {
  const auto add = [&](std::initializer_list<const char*> ops, Kernel (*prepare)(KernelSetup&)) {
    for (const char* op : ops) table.add({.op = op, .types = kPlain, .prepare = prepare});
  };
  add({"MatrixDiag", "MatrixDiagV2", "MatrixDiagV3"}, [](KernelSetup& setup) { return diag_kernel(setup, false); });
  add({"MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3"},
      [](KernelSetup& setup) { return diag_kernel(setup, true); });
  add({"MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3"}, set_diag_kernel);
  add({"MatrixBandPart"}, band_part_kernel);
}

}  // namespace engine::internal
