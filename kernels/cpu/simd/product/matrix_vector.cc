// Products of a matrix and a few vectors, which read each element of the matrix once, where it lies.
#include <algorithm>
#include <utility>

#include "kernels/cpu/simd/lanes.h"
#include "kernels/cpu/simd/product/contraction.h"

namespace engine::ENGINE_ISA {
namespace {

// Memory sets the pace, and the processor's prefetcher keeps only a few lines of each stream under way. So the matrix
// is cut into this many bands, which are read side by side, each from end to end. That is half as fast again as one
// stream, and a third faster than neighbouring rows. Prefetch instructions only slowed it.
constexpr int kStreams = 8;

template <class S>
using Wide = std::conditional_t<sizeof(S) == 2, float, S>;

// The dot products of `kRows` rows of a matrix with a vector.
template <int kRows, class S, class T>
[[gnu::always_inline]] inline void dots(const S* matrix, int64_t stride, const T* vector, int64_t depth, T* results,
                                        int64_t result_stride) {
  // Short runs keep the rounding error of a long sum small.
  constexpr int64_t kRun = 256 * kLanes<T>;
  const int64_t whole = depth / kLanes<T> * kLanes<T>;
  Packet<T> totals[kRows] = {};
  for (int64_t first = 0; first < whole; first += kRun) {
    Packet<T> sums[kRows] = {};
    for (int64_t k = first; k < std::min(first + kRun, whole); k += kLanes<T>) {
      const Packet<T> factors = load_packet(vector + k);
      unrolled<kRows>([&](int i) { sums[i] += load_widened(matrix + i * stride + k) * factors; });
    }
    unrolled<kRows>([&](int i) { totals[i] += sums[i]; });
  }
  T sums[kRows];
  unrolled<kRows>([&](int i) { sums[i] = packets::predux(totals[i]); });
  for (int64_t k = whole; k < depth; ++k)
    unrolled<kRows>([&](int i) { sums[i] += static_cast<T>(matrix[i * stride + k]) * vector[k]; });
  unrolled<kRows>([&](int i) { results[i * result_stride] = sums[i]; });
}

// The rows of a, or the columns of b.
struct Vectors {
  const void* data;
  int64_t stride;
  int64_t c_stride;
  Product::Range range;
};

template <class S>
[[gnu::flatten]] void multiply_by_dots(const Product::Plan& plan, const Product::Task& task) {
  using T = Wide<S>;
  Vectors many = {task.b, plan.b_column_stride, 1, task.columns};
  Vectors few = {task.a, plan.rows.inner().a, task.c_rows->step(), task.rows};
  if (std::same_as<S, T> && many.range.size() < few.range.size()) std::swap(many, few);
  const int64_t band = many.range.size() / kStreams;
  const auto multiply = [&]<int kRows>(int64_t i) {
    for (int64_t j = few.range.begin; j < few.range.end; ++j) {
      dots<kRows>(static_cast<const S*>(many.data) + i * many.stride + task.depth.begin, band * many.stride,
                  static_cast<const T*>(few.data) + j * few.stride + task.depth.begin, task.depth.size(),
                  static_cast<T*>(task.c) + i * many.c_stride + j * few.c_stride, band * many.c_stride);
    }
  };
  for (int64_t i = 0; i < band; ++i) multiply.template operator()<kStreams>(many.range.begin + i);
  for (int64_t i = many.range.begin + band * kStreams; i < many.range.end; ++i) multiply.template operator()<1>(i);
}

// Adds `kRows` rows of b, each times an element of a, to a row of c.
template <int kRows, class S, class T>
[[gnu::always_inline]] inline void add_rows(const T* a, int64_t a_stride, const S* b, int64_t b_stride, T* c,
                                            int64_t columns) {
  Packet<T> factors[kRows];
  unrolled<kRows>([&](int i) { factors[i] = splat(a[i * a_stride]); });
  int64_t j = 0;
  for (; j + kLanes<T> <= columns; j += kLanes<T>) {
    Packet<T> sum = {};
    unrolled<kRows>([&](int i) { sum += factors[i] * load_widened(b + i * b_stride + j); });
    packets::pstoreu(c + j, load_packet(c + j) + sum);
  }
  for (; j < columns; ++j) {
    T sum = 0;
    for (int i = 0; i < kRows; ++i) sum += a[i * a_stride] * static_cast<T>(b[i * b_stride + j]);
    c[j] += sum;
  }
}

template <class S>
[[gnu::flatten]] void multiply_by_rows(const Product::Plan& plan, const Product::Task& task) {
  using T = Wide<S>;
  // Each vector after the first finds this much of the bands in the first-level cache.
  constexpr int64_t kStretch = 1024 / sizeof(S);
  const internal::ProductAxis depth = plan.depth.inner();
  const int64_t band = task.depth.size() / kStreams, a_stride = plan.rows.inner().a, c_stride = task.c_rows->step();
  const int64_t stretch = task.rows.size() > 1 ? kStretch : task.columns.size();
  T* const c = static_cast<T*>(task.c);
  for (int64_t i = task.rows.begin; i < task.rows.end; ++i)
    std::fill_n(c + i * c_stride + task.columns.begin, task.columns.size(), T{0});
  const auto add = [&]<int kRows>(int64_t k) {
    for (int64_t j = task.columns.begin; j < task.columns.end; j += stretch) {
      for (int64_t i = task.rows.begin; i < task.rows.end; ++i) {
        add_rows<kRows>(static_cast<const T*>(task.a) + i * a_stride + k * depth.a, band * depth.a,
                        static_cast<const S*>(task.b) + k * depth.b + j, band * depth.b, c + i * c_stride + j,
                        std::min(stretch, task.columns.end - j));
      }
    }
  };
  for (int64_t k = 0; k < band; ++k) add.template operator()<kStreams>(task.depth.begin + k);
  for (int64_t k = task.depth.begin + band * kStreams; k < task.depth.end; ++k) add.template operator()<1>(k);
}

}  // namespace

void multiply_vectors(const Product::Plan& plan, const Product::Task& task) {
  with_stored_type(plan, [&]<class S>(S) {
    plan.method == Product::Method::dots ? multiply_by_dots<S>(plan, task) : multiply_by_rows<S>(plan, task);
  });
}

}  // namespace engine::ENGINE_ISA
