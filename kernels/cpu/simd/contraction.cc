// Plans a matrix product, and shares it among threads.
#include "kernels/cpu/simd/contraction.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "engine/core/shape_math.h"
#include "engine/core/types.h"

namespace engine::ENGINE_ISA {

using namespace internal;

namespace {

using Range = Product::Range;

// Up to this many vectors go against a matrix as dot products, which saves transposing the matrix.
constexpr int64_t kFewVectors = 3;
// An operand of this size stays in the first-level cache as it lies.
constexpr int64_t kSmallOperandBytes = 16 * 1024;
// Rough speeds of one core, which only steer the split among threads.
constexpr double kPacketsPerNanosecond = 5, kBytesPerNanosecond = 40;

// One of `parts` nearly equal ranges that cover [0, size) and begin at multiples of `grain`.
Range part_of(int64_t size, int64_t grain, int64_t parts, int64_t part) {
  if (parts == 1) return {0, size};
  const int64_t grains = ceil_divide(size, grain);
  return {grains * part / parts * grain, std::min(size, grains * (part + 1) / parts * grain)};
}

// The size, a multiple of `grain`, of the fewest equal blocks of at most `most` that cover `size`.
int64_t even_block(int64_t size, int64_t most, int64_t grain) {
  return round_up(ceil_divide(size, ceil_divide(size, most)), grain);
}

template <class T>
void multiply_by_loops(const Product::Plan& plan, const Product::Task& task) {
  for (int64_t row = task.rows.begin; row < task.rows.end; ++row) {
    const int64_t a_row = plan.rows.offset(row, &ProductAxis::a);
    T* c = static_cast<T*>(task.c) + task.c_rows->offset(row, &ProductAxis::c);
    if (!task.adds_to_c) std::fill(c + task.columns.begin, c + task.columns.end, T{0});
    for (int64_t k = task.depth.begin; k < task.depth.end; ++k) {
      const T factor = static_cast<const T*>(task.a)[a_row + plan.depth.offset(k, &ProductAxis::a)];
      const T* b = static_cast<const T*>(task.b) + plan.depth.offset(k, &ProductAxis::b);
      const int64_t stride = plan.b_column_stride;
#pragma omp simd
      for (int64_t j = task.columns.begin; j < task.columns.end; ++j) c[j] += factor * b[j * stride];
    }
  }
}

void multiply(const Product::Plan& plan, const Product::Task& task) {
  switch (plan.method) {
    case Product::Method::tiles: return multiply_by_tiles(plan, task);
    case Product::Method::dots: return multiply_by_dots(plan, task);
    case Product::Method::loops:
      return dispatch_wide(plan.dtype, [&]<class T>(T) { multiply_by_loops<T>(plan, task); });
  }
}

}  // namespace

void ProductAxes::add(const ProductAxis& axis) {
  if (axis.size == 1) return;
  size_ = multiply_dims(size_, axis.size);
  const int64_t n = axis.size;
  const bool merges = inner_.size == 1 || (inner_.a == n * axis.a && inner_.b == n * axis.b && inner_.c == n * axis.c);
  if (!merges) outer_.push_back(inner_);
  inner_ = {merges ? inner_.size * n : n, axis.a, axis.b, axis.c};
}

int64_t ProductAxes::offset(int64_t index, Stride stride) const {
  int64_t sum = 0;
  const ProductAxis* axis = &inner_;
  for (auto outer = outer_.rbegin(); outer != outer_.rend(); axis = &*outer++) {
    sum += index % axis->size * axis->*stride;
    index /= axis->size;
  }
  return sum + index * axis->*stride;
}

void ProductAxes::list_offsets(int64_t first, int64_t count, Stride stride, int64_t* offsets) const {
  const int64_t step = inner_.*stride;
  int64_t run = is_single() ? count : inner_.size - first % inner_.size;
  for (int64_t done = 0; done < count; done += run, run = inner_.size) {
    run = std::min(run, count - done);
    int64_t next = offset(first + done, stride);
#pragma omp simd linear(next : step)
    for (int64_t i = 0; i < run; ++i) {
      offsets[done + i] = next;
      next += step;
    }
  }
}

Product::Product(Contraction contraction, const ThreadPool* pool) : plan_{std::move(contraction)} {
  if (plan_.batch.size() == 0 || plan_.rows.size() == 0 || plan_.columns == 0) {
    plan_.batch.add({.size = 0});
    return;
  }
  choose_method();
  if (pool != nullptr) choose_split(*pool);
  if (plan_.method == Method::tiles) choose_blocks();
}

void Product::choose_method() {
  if (!is_floating(plan_.dtype) || plan_.depth.size() == 0) return;
  plan_.method = Method::tiles;
  if (plan_.columns == 1) plan_.b_column_stride = 1;
  if (!plan_.rows.is_single() || !plan_.depth.is_single()) return;
  const ProductAxis rows = plan_.rows.inner(), depth = plan_.depth.inner();
  if (depth.a == 1 && depth.b == 1 && !plan_.adds_to_c && std::min(rows.size, plan_.columns) <= kFewVectors) {
    plan_.method = Method::dots;
  } else if (plan_.columns == 1 && rows.a == 1 && rows.c == 1) {
    // One column would fill one lane. As the transposed product, a vector times a matrix, it fills them all.
    swapped_ = true;
    plan_.columns = rows.size;
    plan_.rows = plan_.depth = {};
    plan_.depth.add({.size = depth.size, .a = depth.b, .b = depth.a});
  }
}

void Product::choose_split(const ThreadPool& pool) {
  const auto element = static_cast<int64_t>(size_of(plan_.dtype));
  const int64_t rows = plan_.rows.size(), columns = plan_.columns, depth = plan_.depth.size();
  const int64_t panel = panel_bytes() / element;
  const auto packets_in = [&](int64_t count) {
    return static_cast<double>(ceil_divide(count * element, packet_bytes()));
  };

  const auto nanoseconds = [&](int64_t row_parts, int64_t column_parts, int64_t depth_parts) {
    const int64_t width = std::min(columns, round_up(ceil_divide(columns, column_parts), panel));
    const auto m = static_cast<double>(std::min(rows, round_up(ceil_divide(rows, row_parts), kTileRows)));
    const auto n = static_cast<double>(width), k = static_cast<double>(ceil_divide(depth, depth_parts));
    const double packets =
        plan_.method == Method::dots ? m * n * packets_in(depth / depth_parts + 1) : m * k * packets_in(width);
    // Parts of rows of b stream worse than whole ones, and partial sums cross between cores.
    const double moved = m * k + k * n * (column_parts > 1 ? 1.2 : 1) + m * n * (depth_parts > 1 ? 4 : 1);
    return packets / kPacketsPerNanosecond + moved * static_cast<double>(element) / kBytesPerNanosecond;
  };

  const int64_t batch = plan_.batch.size();
  const int64_t threads =
      pool.shards_for(pool.threads(), nanoseconds(1, 1, 1) * static_cast<double>(batch) / pool.threads());
  const int64_t parts = batch >= 4 * threads ? 1 : threads / std::gcd(batch, threads);
  const bool may_split_depth = batch == 1 && plan_.method != Method::loops;
  task_nanoseconds_ = std::numeric_limits<double>::infinity();
  for (int64_t down = 1; down <= std::min(parts, ceil_divide(rows, kTileRows)); ++down) {
    for (int64_t across = 1; across <= std::min(parts / down, ceil_divide(columns, panel)); ++across) {
      const int64_t deep = may_split_depth ? std::min(parts / (down * across), ceil_divide(depth, panel)) : 1;
      if (const double time = nanoseconds(down, across, deep); time < task_nanoseconds_) {
        task_nanoseconds_ = time;
        row_parts_ = down;
        column_parts_ = across;
        depth_parts_ = deep;
      }
    }
  }
  shards_ = pool.shards_for(batch * row_parts_ * column_parts_ * depth_parts_, task_nanoseconds_);
  if (depth_parts_ > 1) {
    partial_rows_.add({.size = rows, .c = columns});
    partial_bytes_ = round_up(rows * columns * element, kScratchAlignment);
  }
}

void Product::choose_blocks() {
  const auto element = static_cast<int64_t>(size_of(plan_.dtype));
  const int64_t panel = panel_bytes() / element;
  const int64_t rows = ceil_divide(plan_.rows.size(), row_parts_);
  const int64_t columns = round_up(ceil_divide(plan_.columns, column_parts_), panel);
  const int64_t depth = ceil_divide(plan_.depth.size(), depth_parts_);

  // A copy pays only if it is read many times, and if the original is strided and too large to stay close at hand.
  const auto is_far_apart = [&](int64_t stride) { return stride * element > panel_bytes(); };
  const ProductAxis& step = plan_.depth.inner();
  const bool b_is_awkward = is_far_apart(step.b) && depth * columns * element > kSmallOperandBytes;
  plan_.packs_b = plan_.b_column_stride != 1 || !plan_.depth.is_single() || (b_is_awkward && rows > 4 * kTileRows);
  plan_.packs_a = is_far_apart(step.a) && depth * step.a * element > 4 * kSmallOperandBytes && columns > panel;

  // An awkward b that is read in place goes a few rows at a time, which the processor can follow as streams.
  constexpr int64_t kStreams = 32;
  plan_.depth_block = even_block(depth, b_is_awkward && !plan_.packs_b ? kStreams : kMaxDepthBlock, 1);
  if (plan_.packs_b) plan_.depth_block = round_up(plan_.depth_block, packet_bytes() / element);
  // A block of b should fill a fraction of the second-level cache, which tends to grow with the vectors.
  const int64_t block_bytes = std::max<int64_t>(128 * 1024, 6 * 1024 * packet_bytes());
  plan_.column_block = even_block(columns, block_bytes / (plan_.depth_block * element), panel);

  const int64_t packed = kRowBlock + (plan_.packs_b ? plan_.column_block : panel);
  shard_bytes_ = round_up(packed * plan_.depth_block * element, kScratchAlignment);
}

void Product::run(const void* a, const void* b, void* c, std::byte* scratch, ThreadPool& pool) const {
  const auto element = static_cast<int64_t>(size_of(plan_.dtype));
  const int64_t panel = panel_bytes() / element;
  const int64_t parts = row_parts_ * column_parts_ * depth_parts_;
  std::byte* partials = scratch + shards_ * shard_bytes_;

  pool.parallel_for(plan_.batch.size() * parts, task_nanoseconds_, [&](int64_t begin, int64_t end, int shard) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t matrix = index / parts, part = index % parts, depth_part = part % depth_parts_;
      Task task = {
          .a = static_cast<const std::byte*>(a) + plan_.batch.offset(matrix, &ProductAxis::a) * element,
          .b = static_cast<const std::byte*>(b) + plan_.batch.offset(matrix, &ProductAxis::b) * element,
          .c = static_cast<std::byte*>(c) + plan_.batch.offset(matrix, &ProductAxis::c) * element,
          .c_rows = &plan_.rows,
          .rows = part_of(plan_.rows.size(), kTileRows, row_parts_, part / (depth_parts_ * column_parts_)),
          .columns = part_of(plan_.columns, panel, column_parts_, part / depth_parts_ % column_parts_),
          .depth = part_of(plan_.depth.size(), 1, depth_parts_, depth_part),
          .scratch = scratch + shard * shard_bytes_,
          .adds_to_c = plan_.adds_to_c && depth_part == 0,
      };
      if (swapped_) std::swap(task.a, task.b);
      if (depth_part > 0) {
        task.c = partials + (depth_part - 1) * partial_bytes_;
        task.c_rows = &partial_rows_;
      }
      multiply(plan_, task);
    }
  });
  if (depth_parts_ > 1) {
    dispatch<float, double>(plan_.dtype, [&]<class T>(T) { add_partial_sums(static_cast<T*>(c), partials, pool); });
  }
}

template <class T>
void Product::add_partial_sums(T* c, const std::byte* partials, ThreadPool& pool) const {
  const int64_t columns = plan_.columns;
  const double row_nanoseconds = static_cast<double>(columns * depth_parts_) * sizeof(T) / kBytesPerNanosecond;
  pool.parallel_for(plan_.rows.size(), row_nanoseconds, [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end; ++row) {
      T* sums = c + plan_.rows.offset(row, &ProductAxis::c);
      for (int64_t part = 0; part < depth_parts_ - 1; ++part) {
        const T* partial = reinterpret_cast<const T*>(partials + part * partial_bytes_) + row * columns;
#pragma omp simd
        for (int64_t j = 0; j < columns; ++j) sums[j] += partial[j];
      }
    }
  });
}

}  // namespace engine::ENGINE_ISA
