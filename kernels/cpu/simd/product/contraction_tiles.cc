// The register-blocked micro-kernel of matrix products, and the loops over blocks around it.
#include <algorithm>
#include <array>
#include <concepts>
#include <numeric>
#include <utility>

#include "kernels/cpu/simd/product/contraction.h"
#include "kernels/cpu/simd/product/epilogue_packets.h"

namespace engine::ENGINE_ISA {
namespace {

using internal::Lookahead;
using internal::OffsetTable;
using Range = Product::Range;

static_assert(sizeof(Packet<float>) == kPacketBytes);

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
  // Row i is at c + c_offset + c_rows[i], and begins with this column.
  T* c;
  int64_t c_offset;
  const int64_t* c_rows;
  int64_t first_column;
  int64_t columns;
  bool adds_to_c;
  bool prefetches_c;
  const Epilogue* epilogue;
  Lookahead* lookahead;
};

template <class T, int kRows, int kPackets>
void multiply_tiles(const Panel<T>& panel, int64_t first_row, int64_t end_row) {
  constexpr int64_t kLast = int64_t{kPackets - 1} * kLanes<T>;
  const Lanes<T> last_lanes(panel.columns - kLast);
  for (int64_t row = first_row; row < end_row; row += kRows) {
    if (panel.prefetches_c) {
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) {
        const T* c = panel.c + panel.c_offset + panel.c_rows[row + i];
#pragma GCC unroll 8
        for (int j = 0; j < kPackets * kPacketBytes; j += kScratchAlignment) __builtin_prefetch(c + j / sizeof(T), 1);
      }
      if (panel.epilogue != nullptr) {
        for (int i = 0; i < kRows; ++i)
          panel.epilogue->prefetch(panel.c_offset + panel.c_rows[row + i], kPackets * kLanes<T>);
      }
    }
    const T* a[kRows];
    Packet<T> sums[kRows][kPackets];
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      a[i] = panel.a + panel.a_rows[row + i];
#pragma GCC unroll 8
      for (int j = 0; j < kPackets; ++j) sums[i][j] = splat(T{0});
    }

    const T* b = panel.b;
    const int64_t b_stride = panel.b_stride;
    const int64_t* a_offset = panel.a_depth;
    const int64_t* const a_end = a_offset + panel.depth;
    do {
      const int64_t* pause = a_end;
      if (panel.lookahead != nullptr) {
        panel.lookahead->advance();
        if (a_end - a_offset > kDepthPerTurn) pause = a_offset + kDepthPerTurn;
      }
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
      } while (++a_offset != pause);
    } while (a_offset != a_end);

    T* const c = panel.c + panel.c_offset;
    const int64_t* const c_rows = panel.c_rows + row;
    if (panel.adds_to_c) {
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 8
        for (int j = 0; j < kPackets; ++j) {
          const T* from = c + c_rows[i] + j * kLanes<T>;
          sums[i][j] = packets::padd(sums[i][j], j + 1 < kPackets ? load_packet(from) : last_lanes.load(from));
        }
      }
    }
    if constexpr (std::same_as<T, float>) {
      if (panel.epilogue != nullptr) {
        finish(*panel.epilogue, sums, last_lanes, panel.first_column,
               [&](int i) { return panel.c_offset + c_rows[i]; });
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      T* to = c + c_rows[i];
#pragma GCC unroll 8
      for (int j = 0; j + 1 < kPackets; ++j) packets::pstoreu(to + j * kLanes<T>, sums[i][j]);
      last_lanes.store(to + kLast, sums[i][kPackets - 1]);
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
  const auto multiply = [&](int64_t height, int64_t first, int64_t end) {
    if (first < end) kernels[(height - 1) * kTilePackets](panel, first, end);
  };
  // A tile of a few rows would wait on its few sums, so it shares the rows of the tile before it.
  int64_t spare = rows % kTileRows;
  const int64_t lent = spare > 0 && spare <= kTileRows / 2 && rows > kTileRows ? kTileRows : 0;
  spare += lent;
  const int64_t whole = rows - spare, half = lent > 0 ? spare / 2 : 0;
  multiply(kTileRows, 0, whole);
  multiply(half, whole, whole + half);
  multiply(spare - half, whole + half, rows);
}

// Packed a has the rows side by side, for one step of the depth after another.
template <class T>
void pack_a(const Panel<T> panel, int64_t rows, T* packed, int64_t stride) {
  const int64_t* a_rows = panel.a_rows;
  for (int64_t first = 0, end = 1; first < rows; first = end++) {
    while (end < rows && a_rows[end] == a_rows[end - 1] + 1) ++end;
    const int64_t last = first + (end - first - 1) / kLanes<T> * kLanes<T>;
    const Lanes<T> last_lanes(end - last);
    for (int64_t k = 0; k < panel.depth; ++k) {
      const T* from = panel.a + a_rows[first] + panel.a_depth[k];
      T* to = packed + k * stride;
      for (int64_t i = first; i < last; i += kLanes<T>) packets::pstoreu(to + i, load_packet(from + i - first));
      last_lanes.store(to + last, last_lanes.load(from + last - first));
    }
  }
}

constexpr auto kAdjacentRows = [] {
  std::array<int64_t, kRowBlock> offsets = {};
  std::iota(offsets.begin(), offsets.end(), 0);
  return offsets;
}();

// One block of b as panels: packed beforehand, packed here into the task's scratch, or where it lies.
template <class T>
class BlockOfB {
 public:
  BlockOfB(const Product::Plan& plan, const Product::Task& task, Range depths, Range columns)
      : b_(static_cast<const T*>(task.b)), stride_(plan.b_depth.step()), first_row_(depths.begin) {
    if (plan.b_is_packed) {
      packed_ = b_;
      packed_rows_ = plan.depth.size();
      first_packed_row_ = depths.begin;
      return;
    }
    // A last, partial packet reaches into the next rows of b, which is harmless as long as there are such rows.
    const int64_t overrun = columns.begin + round_up(columns.size(), kLanes<T>) - plan.columns;
    const bool is_readable = overrun <= (plan.depth.size() - depths.end) * stride_;
    first_packed_column_ = plan.packs_b  ? columns.begin
                           : is_readable ? columns.end
                                         : columns.end - 1 - (columns.size() - 1) % plan.panel_columns;
    if (first_packed_column_ == columns.end) return;
    int64_t buffer[kMaxDepthBlock];
    const OffsetTable::Block rows = plan.b_depth.block(depths.begin, depths.size(), buffer);
    packed_ = reinterpret_cast<const T*>(task.scratch);
    packed_rows_ = depths.size();
    pack_b(plan, plan.panel_columns,
           {b_ + rows.base + first_packed_column_ * plan.b_column_stride, rows.offsets, depths.size(),
            columns.end - first_packed_column_, task.scratch, 0, packed_rows_});
  }

  void point(Panel<T>& panel) const {
    const int64_t column = panel.first_column - first_packed_column_;
    panel.b_stride = column < 0 ? stride_ : round_up(panel.columns, kLanes<T>);
    panel.b = column < 0 ? b_ + first_row_ * stride_ + panel.first_column
                         : packed_ + column * packed_rows_ + first_packed_row_ * panel.b_stride;
  }

 private:
  const T* b_;
  int64_t stride_;
  int64_t first_row_;
  const T* packed_ = nullptr;
  int64_t packed_rows_ = 0;
  int64_t first_packed_row_ = 0;
  int64_t first_packed_column_ = 0;
};

// The part of b that the tiles work through before they take another.
struct Block {
  Range depths;
  Range columns;
};

Block block_at(const Product::Plan& plan, const Product::Task& task, int64_t k, int64_t column) {
  return {{k, std::min(k + plan.depth_block, task.depth.end)},
          {column, std::min(column + plan.column_block, task.columns.end)}};
}

// It has no columns if there is none.
Block block_after(const Product::Plan& plan, const Product::Task& task, const Block& block) {
  return block.depths.end < task.depth.end ? block_at(plan, task, block.depths.end, block.columns.begin)
                                           : block_at(plan, task, task.depth.begin, block.columns.end);
}

// Lists the share of a block of b that goes with some of the task's rows.
template <class T>
void expect_b(const Product::Plan& plan, const Product::Task& task, const Block& block, Range rows,
              Lookahead& lookahead) {
  constexpr int64_t kBytes = sizeof(T);
  const auto share = [&](Range whole) {
    const auto at = [&](int64_t row) {
      return whole.begin + whole.size() * (row - task.rows.begin) / task.rows.size();
    };
    return Range{at(rows.begin), at(rows.end)};
  };
  const T* b = static_cast<const T*>(task.b);
  if (plan.b_is_packed) {
    const Range depths = share(block.depths);
    const int64_t width = std::min(plan.panel_columns, round_up(block.columns.size(), kLanes<T>));
    lookahead.add(b + block.columns.begin * plan.depth.size() + depths.begin * width, depths.size() * width * kBytes,
                  ceil_divide(block.columns.size(), width), width * plan.depth.size() * kBytes);
  } else if (const int64_t step = plan.b_depth.step(); plan.b_column_stride == 1) {
    const Range depths = share(block.depths);
    lookahead.add(b + depths.begin * step + block.columns.begin, block.columns.size() * kBytes, depths.size(),
                  step * kBytes);
  } else if (step == 1) {
    const Range columns = share(block.columns);
    lookahead.add(b + columns.begin * plan.b_column_stride + block.depths.begin, block.depths.size() * kBytes,
                  columns.size(), plan.b_column_stride * kBytes);
  }
}

// Lists what comes after some rows of a block.
template <class T>
void look_ahead(const Product::Plan& plan, const Product::Task& task, const Block& block, Range rows,
                Lookahead& lookahead) {
  constexpr int64_t kBytes = sizeof(T);
  const Block next = block_after(plan, task, block);
  const bool has_next = next.columns.size() > 0, is_last = rows.end == task.rows.end;
  if (plan.fetches_b && has_next) expect_b<T>(plan, task, next, rows, lookahead);
  if (plan.fetches_a && (has_next || !is_last)) {
    const Range depths = is_last ? next.depths : block.depths;
    const int64_t row = is_last ? task.rows.begin : rows.end, count = std::min(plan.row_block, task.rows.end - row);
    const int64_t down = plan.a_rows.step(), along = plan.a_depth.step();
    const T* first = static_cast<const T*>(task.a) + row * down + depths.begin * along;
    along == 1 ? lookahead.add(first, depths.size() * kBytes, count, down * kBytes)
               : lookahead.add(first, count * kBytes, depths.size(), along * kBytes);
  }
  if (task.consumer != nullptr) task.consumer->expect(rows, block.columns, lookahead);
  lookahead.spread_over(
      turns_in(rows.size(), block.depths.size(), ceil_divide(block.columns.size(), plan.panel_columns)));
}

// Multiplies all of a task's rows by one block of b.
template <class T>
void multiply_block(const Product::Plan& plan, const Product::Task& task, const Block& block) {
  const auto [depths, columns] = block;
  const BlockOfB<T> b(plan, task, depths, columns);
  int64_t depth_buffer[kMaxDepthBlock], a_buffer[kRowBlock], c_buffer[kRowBlock];
  const OffsetTable::Block a_depth = plan.a_depth.block(depths.begin, depths.size(), depth_buffer);
  const bool looks_ahead = task.lookahead == nullptr && (plan.fetches_a || plan.fetches_b || plan.is_consumed);
  for (int64_t row = task.rows.begin; row < task.rows.end; row += plan.row_block) {
    const int64_t rows = std::min(plan.row_block, task.rows.end - row);
    const OffsetTable::Block a_rows = plan.a_rows.block(row, rows, a_buffer);
    const OffsetTable::Block c_rows = task.c_rows->block(plan.is_consumed ? 0 : row, rows, c_buffer);
    Lookahead lookahead;
    if (looks_ahead) look_ahead<T>(plan, task, block, {row, row + rows}, lookahead);
    Panel<T> panel = {.a = static_cast<const T*>(task.a) + a_rows.base + a_depth.base,
                      .a_rows = a_rows.offsets,
                      .a_depth = a_depth.offsets,
                      .depth = depths.size(),
                      .c = static_cast<T*>(plan.is_consumed ? task.scratch + plan.consumed_c_offset : task.c),
                      .c_rows = c_rows.offsets,
                      .adds_to_c = task.adds_to_c || depths.begin > task.depth.begin,
                      .prefetches_c = plan.prefetches_c,
                      .epilogue = depths.end == task.depth.end ? task.epilogue : nullptr,
                      .lookahead = lookahead.is_empty() ? task.lookahead : &lookahead};
    if (plan.packs_a) {
      T* packed = reinterpret_cast<T*>(task.scratch + plan.packed_a_offset);
      pack_a(panel, rows, packed, plan.row_block);
      panel.a = packed;
      panel.a_rows = kAdjacentRows.data();
      panel.a_depth = plan.packed_a_depth.block(0, panel.depth, nullptr).offsets;
    }
    for (int64_t column = columns.begin; column < columns.end; column += plan.panel_columns) {
      panel.first_column = column;
      panel.columns = std::min(plan.panel_columns, columns.end - column);
      panel.c_offset = c_rows.base + column - (plan.is_consumed ? columns.begin : 0);
      b.point(panel);
      multiply_panel(panel, rows);
    }
    if (plan.is_consumed) task.consumer->take({row, row + rows}, columns, panel.c, plan.column_block, task.shard);
  }
}

}  // namespace

void multiply_by_tiles(const Product::Plan& plan, const Product::Task& task) {
  const auto multiply = plan.dtype == float32 ? multiply_block<float> : multiply_block<double>;
  for (Block block = block_at(plan, task, task.depth.begin, task.columns.begin); block.columns.size() > 0;
       block = block_after(plan, task, block)) {
    multiply(plan, task, block);
  }
}

}  // namespace engine::ENGINE_ISA
