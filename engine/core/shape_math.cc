// Arithmetic on partly known shapes.
#include "engine/core/shape_math.h"

#include <algorithm>

#include "engine/core/fail.h"

namespace engine::internal {

int wrap_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

int64_t merge_dims(int64_t a, int64_t b, std::string_view what) {
  require(dims_agree(a, b), "{} must be equal, but are {} and {}", what, a, b);
  return std::max(a, b);
}

int64_t add_dims(int64_t a, int64_t b) {
  int64_t sum = -1;
  require(a < 0 || b < 0 || !__builtin_add_overflow(a, b, &sum), "a dimension of {} + {} is too large", a, b);
  return sum;
}

int64_t multiply_dims(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t product = -1;
  require(a < 0 || b < 0 || !__builtin_mul_overflow(a, b, &product), "a dimension of {} * {} is too large", a, b);
  return product;
}

Shape merge_shapes(const Shape& a, const Shape& b) {
  require(a.is_compatible_with(b), "the shapes {} and {} must be equal", a, b);
  if (!a.has_rank()) return b;
  Shape merged = a;
  for (int i = 0; i < b.rank(); ++i) merged.set(i, std::max(a[i], b[i]));
  return merged;
}

Shape relax_shapes(const Shape& a, const Shape& b) {
  if (a.rank() != b.rank()) return Shape::unknown();
  Shape relaxed = a;
  for (int i = 0; i < a.rank(); ++i) relaxed.set(i, a[i] == b[i] ? a[i] : -1);
  return relaxed;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::unknown();
  Shape result;
  for (int back = std::max(a.rank(), b.rank()); back > 0; --back) {
    const int64_t x = back <= a.rank() ? a[a.rank() - back] : 1;
    const int64_t y = back <= b.rank() ? b[b.rank() - back] : 1;
    require(x == 1 || y == 1 || dims_agree(x, y), "the shapes {} and {} cannot be broadcast together", a, b);
    result.push_back(x == 1 ? y : y == 1 ? x : std::max(x, y));
  }
  return result;
}

Shape with_rank(const Shape& shape, int rank, std::string_view what) {
  if (!shape.has_rank()) return Shape::unknown(rank);
  require(shape.rank() == rank, "{} must have rank {}, but has shape {}", what, rank, shape);
  return shape;
}

void require_min_rank(const Shape& shape, int rank, std::string_view what) {
  require(!shape.has_rank() || shape.rank() >= rank, "{} must have rank {} or more, but has shape {}", what, rank,
          shape);
}

Shape sub_shape(const Shape& shape, int first, int last) {
  if (!shape.has_rank()) return shape;
  const auto clamp = [&](int bound) { return std::clamp(bound < 0 ? bound + shape.rank() : bound, 0, shape.rank()); };
  Shape part;
  for (int i = clamp(first); i < clamp(last); ++i) part.push_back(shape[i]);
  return part;
}

Shape concat_shapes(const Shape& a, const Shape& b) {
  if (!b.has_rank()) return b;
  Shape joined = a;
  for (const int64_t dim : b) joined.push_back(dim);
  return joined;
}

}  // namespace engine::internal
