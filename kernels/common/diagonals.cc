// The copies between matrices and their diagonals.
#include "engine/ops/array/diagonals.h"

#include <algorithm>

#include "engine/core/shape_math.h"
#include "kernels/common/copies.h"

namespace engine::internal {
namespace {

// CopyList each diagonal of the band between its packed row and the matrices.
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
    copies.push_back(
        {source,
         packs ? CopyBlock{{{batch, rows * columns, packed_size}, {length, columns + 1, 1}}, start, packed_start}
               : CopyBlock{{{batch, packed_size, rows * columns}, {length, 1, columns + 1}}, packed_start, start}});
  }
}

// The padding value, which versions 2 and 3 take last, fills what the diagonals leave.
template <bool kPacks>
CopyList diag_copies(const NodeView& node) {
  const Shape& result = node.output_shape();
  CopyList copies;
  copies.push_back({node.input_count() > 1 ? node.input_count() - 1 : Copy::kZero, repeated_block(result, result)});
  add_diagonals(copies, 0, *band_of(node, 1), kPacks ? node.input_shape(0) : result, kPacks);
  return copies;
}

CopyList set_diag_copies(const NodeView& node) {
  const Shape& result = node.output_shape();
  CopyList copies;
  copies.push_back({0, dense_block(result, result, result)});
  add_diagonals(copies, 1, *band_of(node, 2), result, false);
  return copies;
}

}  // namespace

std::span<const CopyOp> diagonal_ops() {
  static constexpr CopyOp kOps[] = {
      {"MatrixDiag", diag_copies<false>},      {"MatrixDiagV2", diag_copies<false>},
      {"MatrixDiagV3", diag_copies<false>},    {"MatrixDiagPart", diag_copies<true>},
      {"MatrixDiagPartV2", diag_copies<true>}, {"MatrixDiagPartV3", diag_copies<true>},
      {"MatrixSetDiag", set_diag_copies},      {"MatrixSetDiagV2", set_diag_copies},
      {"MatrixSetDiagV3", set_diag_copies},
  };
  return kOps;
}

}  // namespace engine::internal
