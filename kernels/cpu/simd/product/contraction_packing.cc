// The inner loops of matrix products apart from the micro-kernel: packing b, dot products, and finishing stored sums.
#include <algorithm>
#include <utility>

#include "kernels/cpu/simd/product/contraction.h"
#include "kernels/cpu/simd/product/epilogue_packets.h"

namespace engine::ENGINE_ISA {
namespace {

// Where a row of the task goes in the panel that begins at `column`, and the length of the rows there.
template <class T>
std::pair<T*, int64_t> place_in_panel(const PackingTask& task, int64_t panel, int64_t column, int64_t row) {
  const int64_t width = std::min(panel, round_up(task.columns - column, kLanes<T>));
  return {static_cast<T*>(task.packed) + column * task.packed_rows + (task.first_packed_row + row) * width, width};
}

// A few rows go at a time, which are read as that many streams, and written to each panel as one stretch.
template <class T>
void pack_rows(int64_t panel, const PackingTask task) {
  constexpr int64_t kRowsAtOnce = 8;
  for (int64_t first = 0; first < task.rows; first += kRowsAtOnce) {
    for (int64_t column = 0; column < task.columns; column += panel) {
      auto [to, width] = place_in_panel<T>(task, panel, column, first);
      const int64_t last = width - kLanes<T>;
      const Lanes<T> last_lanes(task.columns - column - last);
      for (int64_t k = first; k < std::min(first + kRowsAtOnce, task.rows); ++k, to += width) {
        const T* from = static_cast<const T*>(task.b) + task.row_offsets[k] + column;
        unrolled<kTilePackets - 1>([&](int64_t j) {
          if (j * kLanes<T> < last) packets::pstoreu(to + j * kLanes<T>, load_packet(from + j * kLanes<T>));
        });
        packets::pstoreu(to + last, last_lanes.load(from + last));
      }
    }
  }
}

// The same from a transposed b, by squares in registers wherever a column is contiguous.
template <class T>
[[gnu::flatten]] void pack_columns(int64_t panel, int64_t stride, const PackingTask task) {
  constexpr int kSide = kLanes<T>;
  const int64_t* offsets = task.row_offsets;
  bool is_contiguous[kMaxDepthBlock / kSide];
  for (int64_t k = 0; k < task.rows; k += kSide) {
    int64_t strays = 0;
    for (int64_t i = k + 1; i < std::min(k + kSide, task.rows); ++i) strays |= offsets[i] - offsets[i - 1] - 1;
    is_contiguous[k / kSide] = strays == 0;
  }
  for (int64_t column = 0; column < task.columns; column += panel) {
    const auto [panel_start, panel_width] = place_in_panel<T>(task, panel, column, 0);
    const int64_t width = panel_width;
    for (int64_t j = 0; j < width; j += kSide) {
      // Lanes past the end repeat the last column; their sums are never stored.
      const T* from[kSide];
      unrolled<kSide>([&](int lane) {
        from[lane] = static_cast<const T*>(task.b) + std::min(column + j + lane, task.columns - 1) * stride;
      });
      for (int64_t k = 0; k < task.rows; k += kSide) {
        T* to = panel_start + k * width + j;
        const int64_t rows = std::min<int64_t>(kSide, task.rows - k), offset = offsets[k];
        if (!is_contiguous[k / kSide]) {
          for (int64_t i = 0; i < rows; ++i) {
            for (int lane = 0; lane < kSide; ++lane) to[i * width + lane] = from[lane][offsets[k + i]];
          }
          continue;
        }
        Packet<T> square[kSide];
        const Lanes<T> lanes(rows);
        unrolled<kSide>([&](int i) { square[i] = lanes.load(from[i] + offset); });
        transpose<T>(square);
        unrolled<kSide>([&](int i) {
          if (i < rows) packets::pstoreu(to + i * width, square[i]);
        });
      }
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
  Vectors<T> many = {static_cast<const T*>(task.a), plan.rows.inner().a, task.c_rows->step(), task.rows};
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

void pack_b(const Contraction& contraction, int64_t panel, const PackingTask& task) {
  const bool is_float = contraction.dtype == float32;
  if (contraction.b_column_stride == 1) return (is_float ? pack_rows<float> : pack_rows<double>)(panel, task);
  (is_float ? pack_columns<float> : pack_columns<double>)(panel, contraction.b_column_stride, task);
}

void multiply_by_dots(const Product::Plan& plan, const Product::Task& task) {
  (plan.dtype == float32 ? multiply_vectors<float> : multiply_vectors<double>)(plan, task);
}

void finish_row(const Epilogue& epilogue, float* result, int64_t offset, int64_t channel, int64_t count) {
  for (int64_t j = 0; j < count; j += kLanes<float>) {
    const Lanes<float> lanes(count - j);
    Floats sums[1][1] = {{lanes.load(result + offset + j)}};
    finish(epilogue, sums, lanes, channel + j, [&](int) { return offset + j; });
    lanes.store(result + offset + j, sums[0][0]);
  }
}

}  // namespace engine::ENGINE_ISA
