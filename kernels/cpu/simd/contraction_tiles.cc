// The inner loops of matrix products: the register-blocked micro-kernel, its packing, and dot products.
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "kernels/cpu/simd/contraction.h"
#include "kernels/cpu/simd/lanes.h"

namespace engine::ENGINE_ISA {
namespace {

// A tile's sums, one row of b and one element of a must fit the vector registers.
#if defined(EIGEN_VECTORIZE_AVX512) || defined(__aarch64__)
constexpr int kTilePackets = 4;
#else
constexpr int kTilePackets = 2;
#endif

template <class T>
constexpr int64_t kPanelColumns = int64_t{kTilePackets} * kLanes<T>;

// A block of rows of a, and one tile's width of b and c. Element (i, k) of a is at a_rows[i] + a_depth[k].
template <class T>
struct Panel {
  const T* a;
  const int64_t* a_rows;
  const int64_t* a_depth;
  int64_t depth;
  // Its rows can be read up to a whole number of packets.
  const T* b;
  int64_t b_stride;
  T* c;
  const int64_t* c_rows;
  int64_t columns;
  bool adds_to_c;
};

template <class T, int kRows, int kPackets>
void multiply_tiles(const Panel<T>& panel, int64_t first_row, int64_t end_row) {
  constexpr int64_t kLast = int64_t{kPackets - 1} * kLanes<T>;
  const Lanes<T> last_lanes(panel.columns - kLast);
  for (int64_t row = first_row; row < end_row; row += kRows) {
    const T* a[kRows];
    Packet<T> sums[kRows][kPackets];
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      a[i] = panel.a + panel.a_rows[row + i];
#pragma GCC unroll 8
      for (int j = 0; j < kPackets; ++j) {
        sums[i][j] = splat(T{0});
        if (j * sizeof(Packet<T>) % kScratchAlignment == 0) {
          __builtin_prefetch(panel.c + panel.c_rows[row + i] + j * kLanes<T>, 1);
        }
      }
    }

    const T* b = panel.b;
    const int64_t b_stride = panel.b_stride;
    const int64_t* a_offset = panel.a_depth;
    const int64_t* const a_end = a_offset + panel.depth;
    do {
      Packet<T> b_row[kPackets];
#pragma GCC unroll 8
      for (int j = 0; j < kPackets; ++j) b_row[j] = load_packet(b + j * kLanes<T>);
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) {
        const Packet<T> factor = splat(a[i][*a_offset]);
#pragma GCC unroll 8
        for (int j = 0; j < kPackets; ++j) sums[i][j] = packets::pmadd(factor, b_row[j], sums[i][j]);
      }
      b += b_stride;
    } while (++a_offset != a_end);

    if (panel.adds_to_c) {
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) {
        const T* c = panel.c + panel.c_rows[row + i];
#pragma GCC unroll 8
        for (int j = 0; j < kPackets; ++j) {
          const T* from = c + j * kLanes<T>;
          sums[i][j] = packets::padd(sums[i][j], j + 1 < kPackets ? load_packet(from) : last_lanes.load(from));
        }
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      T* c = panel.c + panel.c_rows[row + i];
#pragma GCC unroll 8
      for (int j = 0; j + 1 < kPackets; ++j) packets::pstoreu(c + j * kLanes<T>, sums[i][j]);
      last_lanes.store(c + kLast, sums[i][kPackets - 1]);
    }
  }
}

// Indexed by (rows - 1) * kTilePackets + packets - 1.
template <class T>
constexpr auto kTileKernels = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
  return std::array{&multiply_tiles<T, kIndex / kTilePackets + 1, kIndex % kTilePackets + 1>...};
}(std::make_integer_sequence<int, kTileRows * kTilePackets>());

template <class T>
void multiply_panel(const Panel<T>& panel, int64_t rows) {
  const auto* kernels = &kTileKernels<T>[ceil_divide(panel.columns, kLanes<T>) - 1];
  const int64_t spare = rows % kTileRows, whole = rows - spare;
  if (whole > 0) kernels[(kTileRows - 1) * kTilePackets](panel, 0, whole);
  if (spare > 0) kernels[(spare - 1) * kTilePackets](panel, whole, rows);
}

// Whether `count` offsets go up one by one.
bool are_adjacent(const int64_t* offsets, int64_t count) {
  int64_t strays = 0;
  for (int64_t i = 1; i < count; ++i) strays |= offsets[i] - offsets[0] - i;
  return strays == 0;
}

// Packed b is a list of panels, each of `depth` rows of kPanelColumns.
template <class T>
void pack_rows_of_b(const T* b, const int64_t* b_depth, int64_t depth, int64_t columns, T* packed) {
  const int64_t whole = columns / kPanelColumns<T> * kPanelColumns<T>;
  for (int64_t k = 0; k < depth; ++k) {
    const T* from = b + b_depth[k];
    T* to = packed + k * kPanelColumns<T>;
    for (int64_t j = 0; j < whole; j += kPanelColumns<T>) {
      unrolled<kTilePackets>(
          [&](int p) { packets::pstoreu(to + j * depth + p * kLanes<T>, load_packet(from + j + p * kLanes<T>)); });
    }
    for (int64_t j = whole; j < columns; j += kLanes<T>) {
      packets::pstoreu(to + whole * depth + j - whole, Lanes<T>(columns - j).load(from + j));
    }
  }
}

// The same from a transposed b, by squares in registers wherever the depth is contiguous.
template <class T>
void pack_columns_of_b(const T* b, int64_t stride, const int64_t* b_depth, int64_t depth, int64_t columns, T* packed) {
  constexpr int kSide = kLanes<T>;
  bool is_square[kMaxDepthBlock];
  for (int64_t k = 0; k < depth; k += kSide) is_square[k] = k + kSide <= depth && are_adjacent(b_depth + k, kSide);
  for (int64_t j = 0; j < columns; j += kSide) {
    // Lanes past the end repeat the last column; their sums are never stored.
    const T* from[kSide];
    unrolled<kSide>([&](int lane) { from[lane] = b + std::min(j + lane, columns - 1) * stride; });
    T* to = packed + j / kPanelColumns<T> * kPanelColumns<T> * depth + j % kPanelColumns<T>;
    for (int64_t k = 0; k < depth; k += kSide) {
      if (is_square[k]) {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wignored-attributes"  // A packet's may_alias is no part of a template argument.
        packets::PacketBlock<Packet<T>, kSide> square;
#pragma GCC diagnostic pop
        unrolled<kSide>([&](int i) { square.packet[i] = load_packet(from[i] + b_depth[k]); });
        packets::ptranspose(square);
        unrolled<kSide>([&](int i) { packets::pstoreu(to + (k + i) * kPanelColumns<T>, square.packet[i]); });
        continue;
      }
      for (int64_t i = k; i < std::min(k + kSide, depth); ++i) {
        unrolled<kSide>([&](int lane) { to[i * kPanelColumns<T> + lane] = from[lane][b_depth[i]]; });
      }
    }
  }
}

// Packed a is a list of tiles' rows, each of `depth` groups of kTileRows. Points `a_rows` into it.
template <class T>
void pack_a(const T* a, int64_t* a_rows, int64_t rows, const int64_t* a_depth, int64_t depth, T* packed) {
  const int64_t adjacent = are_adjacent(a_rows, rows) ? rows / kTileRows * kTileRows : 0;
  for (int64_t k = 0; k < depth; ++k) {
    const T* from = a + a_rows[0] + a_depth[k];
    for (int64_t i = 0; i < adjacent; i += kTileRows) {
      std::memcpy(packed + i * depth + k * kTileRows, from + i, kTileRows * sizeof(T));
    }
  }
  for (int64_t i = 0; i < rows; ++i) {
    const int64_t place = i / kTileRows * kTileRows * depth + i % kTileRows;
    for (int64_t k = 0; i >= adjacent && k < depth; ++k) packed[place + k * kTileRows] = a[a_rows[i] + a_depth[k]];
    a_rows[i] = place;
  }
}

constexpr auto kPackedDepth = [] {
  std::array<int64_t, kMaxDepthBlock> offsets = {};
  for (int64_t k = 0; k < kMaxDepthBlock; ++k) offsets[k] = k * kTileRows;
  return offsets;
}();

// Multiplies all of a task's rows by one block of b.
template <class T>
void multiply_block(const Product::Plan& plan, const Product::Task& task, Product::Range depths,
                    Product::Range block_columns) {
  const int64_t depth = depths.size(), columns = block_columns.size();
  const T* a = static_cast<const T*>(task.a);
  const T* b = static_cast<const T*>(task.b) + block_columns.begin * plan.b_column_stride;
  T* packed_b = reinterpret_cast<T*>(task.scratch);
  T* packed_a = packed_b + plan.depth_block * (plan.packs_b ? plan.column_block : kPanelColumns<T>);

  // The columns before this one are read in place. A last, partial packet reaches into the next rows of b, which is
  // harmless as long as there are such rows.
  const int64_t b_stride = plan.depth.inner().b;
  const int64_t overrun = block_columns.begin + round_up(columns, kLanes<T>) - plan.columns;
  const bool is_readable = overrun <= (plan.depth.size() - depths.end) * b_stride;
  const int64_t first_packed = plan.packs_b ? 0 : is_readable ? columns : columns - columns % kPanelColumns<T>;
  int64_t offsets[kMaxDepthBlock];
  if (first_packed < columns) {
    plan.depth.list_offsets(depths.begin, depth, &ProductAxis::b, offsets);
    if (plan.b_column_stride == 1) {
      pack_rows_of_b(b + first_packed, offsets, depth, columns - first_packed, packed_b);
    } else {
      pack_columns_of_b(b, plan.b_column_stride, offsets, depth, columns, packed_b);
    }
  }

  plan.depth.list_offsets(depths.begin, depth, &ProductAxis::a, offsets);
  int64_t a_rows[kRowBlock], c_rows[kRowBlock];
  Panel<T> panel = {.a = plan.packs_a ? packed_a : a,
                    .a_rows = a_rows,
                    .a_depth = plan.packs_a ? kPackedDepth.data() : offsets,
                    .depth = depth,
                    .c_rows = c_rows,
                    .adds_to_c = task.adds_to_c || depths.begin > task.depth.begin};
  for (int64_t row = task.rows.begin; row < task.rows.end; row += kRowBlock) {
    const int64_t rows = std::min(kRowBlock, task.rows.end - row);
    plan.rows.list_offsets(row, rows, &ProductAxis::a, a_rows);
    task.c_rows->list_offsets(row, rows, &ProductAxis::c, c_rows);
    if (plan.packs_a) pack_a(a, a_rows, rows, offsets, depth, packed_a);
    for (int64_t j = 0; j < columns; j += kPanelColumns<T>) {
      const bool is_packed = j >= first_packed;
      panel.b = is_packed ? packed_b + (j - first_packed) * depth : b + depths.begin * b_stride + j;
      panel.b_stride = is_packed ? kPanelColumns<T> : b_stride;
      panel.c = static_cast<T*>(task.c) + block_columns.begin + j;
      panel.columns = std::min(kPanelColumns<T>, columns - j);
      multiply_panel(panel, rows);
    }
  }
}

// The dot products of `kRows` rows of a matrix with a vector.
template <class T, int kRows>
[[gnu::always_inline]] inline void dots(const T* matrix, int64_t stride, const T* vector, int64_t depth, T* results,
                                        int64_t result_stride) {
  // Short runs keep the rounding error of a long sum small.
  constexpr int64_t kRun = 256 * kLanes<T>;
  const int64_t whole = depth / kLanes<T> * kLanes<T>;
  Packet<T> totals[kRows];
  unrolled<kRows>([&](int i) { totals[i] = splat(T{0}); });
  for (int64_t first = 0; first < whole; first += kRun) {
    Packet<T> sums[kRows];
    unrolled<kRows>([&](int i) { sums[i] = splat(T{0}); });
    for (int64_t k = first; k < std::min(first + kRun, whole); k += kLanes<T>) {
      const Packet<T> factors = load_packet(vector + k);
      unrolled<kRows>([&](int i) { sums[i] = packets::pmadd(load_packet(matrix + i * stride + k), factors, sums[i]); });
    }
    unrolled<kRows>([&](int i) { totals[i] = packets::padd(totals[i], sums[i]); });
  }
  T sums[kRows];
  unrolled<kRows>([&](int i) { sums[i] = packets::predux(totals[i]); });
  for (int64_t k = whole; k < depth; ++k)
    unrolled<kRows>([&](int i) { sums[i] += matrix[i * stride + k] * vector[k]; });
  unrolled<kRows>([&](int i) { results[i * result_stride] = sums[i]; });
}

// The rows of a, or the columns of b.
template <class T>
struct Vectors {
  const T* data;
  int64_t stride;
  int64_t c_stride;
  Product::Range range;
};

template <class T>
[[gnu::flatten]] void multiply_vectors(const Product::Plan& plan, const Product::Task& task) {
  Vectors<T> many = {static_cast<const T*>(task.a), plan.rows.inner().a, task.c_rows->inner().c, task.rows};
  Vectors<T> few = {static_cast<const T*>(task.b), plan.b_column_stride, 1, task.columns};
  if (many.range.size() < few.range.size()) std::swap(many, few);
  const auto multiply = [&]<int kRows>(int64_t i) {
    for (int64_t j = few.range.begin; j < few.range.end; ++j) {
      dots<T, kRows>(many.data + i * many.stride + task.depth.begin, many.stride,
                     few.data + j * few.stride + task.depth.begin, task.depth.size(),
                     static_cast<T*>(task.c) + i * many.c_stride + j * few.c_stride, many.c_stride);
    }
  };
  int64_t i = many.range.begin;
  for (; i + 4 <= many.range.end; i += 4) multiply.template operator()<4>(i);
  for (; i < many.range.end; ++i) multiply.template operator()<1>(i);
}

}  // namespace

int64_t packet_bytes() { return sizeof(Packet<float>); }
int64_t panel_bytes() { return kTilePackets * packet_bytes(); }

void multiply_by_tiles(const Product::Plan& plan, const Product::Task& task) {
  const auto multiply = plan.dtype == float32 ? multiply_block<float> : multiply_block<double>;
  for (int64_t j = task.columns.begin; j < task.columns.end; j += plan.column_block) {
    for (int64_t k = task.depth.begin; k < task.depth.end; k += plan.depth_block) {
      multiply(plan, task, {k, std::min(k + plan.depth_block, task.depth.end)},
               {j, std::min(j + plan.column_block, task.columns.end)});
    }
  }
}

void multiply_by_dots(const Product::Plan& plan, const Product::Task& task) {
  (plan.dtype == float32 ? multiply_vectors<float> : multiply_vectors<double>)(plan, task);
}

}  // namespace engine::ENGINE_ISA
