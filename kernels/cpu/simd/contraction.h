// The one matrix product behind MatMul and every direction of convolution:
//   c[batch, row, column] = sum over depth of a[batch, row, depth] * b[batch, depth, column]
// Batch, row and depth may each run over several strided axes, so a matrix of patches needs no copy of its own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "engine/device/thread_pool.h"
#include "engine/dtype.h"

namespace engine::ENGINE_ISA {

constexpr int64_t ceil_divide(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_divide(a, multiple) * multiple; }

// Every part of a kernel's scratch starts at a multiple of this.
inline constexpr int64_t kScratchAlignment = 64;

// A loop, and how many elements each step moves in each array.
struct ProductAxis {
  int64_t size = 1;
  int64_t a = 0;
  int64_t b = 0;
  int64_t c = 0;
};

// Nested loops, outermost first, counted by one flat index.
class ProductAxes {
 public:
  using Stride = int64_t ProductAxis::*;

  // Adds an inner loop, and merges it with the one before where their strides allow.
  void add(const ProductAxis& axis);

  int64_t size() const { return size_; }
  bool is_single() const { return outer_.empty(); }
  const ProductAxis& inner() const { return inner_; }

  int64_t offset(int64_t index, Stride stride) const;
  void list_offsets(int64_t first, int64_t count, Stride stride, int64_t* offsets) const;

 private:
  std::vector<ProductAxis> outer_;
  ProductAxis inner_;
  int64_t size_ = 1;
};

struct Contraction {
  DType dtype = DType::invalid;
  ProductAxes batch;
  ProductAxes rows;
  ProductAxes depth;
  // Columns are adjacent in c.
  int64_t columns = 1;
  int64_t b_column_stride = 1;
  bool adds_to_c = false;
};

// A contraction with its method, blocks and split among threads chosen.
class Product {
 public:
  Product(Contraction contraction, const internal::ThreadPool& pool) : Product(std::move(contraction), &pool) {}
  // One that stays on the thread that runs it.
  explicit Product(Contraction contraction) : Product(std::move(contraction), nullptr) {}

  int64_t scratch_bytes() const { return shards_ * shard_bytes_ + (depth_parts_ - 1) * partial_bytes_; }
  void run(const void* a, const void* b, void* c, std::byte* scratch, internal::ThreadPool& pool) const;

  enum class Method {
    tiles,  // Blocks of c in registers, from broadcast elements of a and rows of b.
    dots,   // A matrix times a few vectors, all contiguous in depth.
    loops,  // Integers, and sums of nothing.
  };

  struct Plan : Contraction {
    Method method = Method::loops;
    bool packs_a = false;
    bool packs_b = false;
    int64_t depth_block = 0;
    int64_t column_block = 0;
  };

  struct Range {
    int64_t begin;
    int64_t end;

    int64_t size() const { return end - begin; }
  };

  // One thread's share of one matrix of the batch.
  struct Task {
    const void* a;
    const void* b;
    void* c;
    // The rows of the result, with their strides in `c`.
    const ProductAxes* c_rows;
    Range rows;
    Range columns;
    Range depth;
    std::byte* scratch;
    bool adds_to_c;
  };

 private:
  Product(Contraction contraction, const internal::ThreadPool* pool);

  void choose_method();
  void choose_split(const internal::ThreadPool& pool);
  void choose_blocks();
  template <class T>
  void add_partial_sums(T* c, const std::byte* partials, internal::ThreadPool& pool) const;

  Plan plan_;
  bool swapped_ = false;
  int64_t row_parts_ = 1;
  int64_t column_parts_ = 1;
  int64_t depth_parts_ = 1;
  double task_nanoseconds_ = 0;
  int64_t shards_ = 1;
  int64_t shard_bytes_ = 0;
  // Each part of the depth but the first sums into a dense matrix of its own.
  int64_t partial_bytes_ = 0;
  ProductAxes partial_rows_;
};

// The rows of a tile, and the most rows and depth that one call of the micro-kernel takes.
inline constexpr int64_t kTileRows = 6, kRowBlock = 16 * kTileRows, kMaxDepthBlock = 384;
// The bytes of a packet, and of a row of a tile.
int64_t packet_bytes();
int64_t panel_bytes();

void multiply_by_tiles(const Product::Plan& plan, const Product::Task& task);
void multiply_by_dots(const Product::Plan& plan, const Product::Task& task);

}  // namespace engine::ENGINE_ISA
