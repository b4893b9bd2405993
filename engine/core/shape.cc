// The Shape class.
#include "engine/shape.h"

#include <algorithm>
#include <ostream>

#include "engine/core/fail.h"
#include "engine/core/shape_math.h"

namespace engine {

using internal::require;

Shape::Shape(std::span<const int64_t> dims) {
  for (const int64_t dim : dims) push_back(dim);
}

Shape Shape::unknown() {
  Shape shape;
  shape.rank_ = -1;
  return shape;
}

Shape Shape::unknown(int64_t rank) {
  if (rank < 0) return unknown();
  Shape shape;
  for (int64_t i = 0; i < rank; ++i) shape.push_back(-1);
  return shape;
}

bool Shape::is_fully_defined() const { return has_rank() && std::find(begin(), end(), -1) == end(); }

int64_t Shape::num_elements() const {
  if (!has_rank()) return -1;
  // Zeros are skipped so that an empty tensor's other dimensions, from which kernels take strides, are checked too.
  int64_t product = 1;
  bool empty = false;
  for (const int64_t dim : *this) {
    if (dim < 0) return -1;
    empty |= dim == 0;
    const bool overflows = dim > 0 && __builtin_mul_overflow(product, dim, &product);
    require(!overflows, "the shape {} has too many elements", *this);
  }
  return empty ? 0 : product;
}

int64_t Shape::checked_dim(int64_t axis) const { return has_rank() ? dims_[internal::wrap_axis(axis, rank_)] : -1; }

void Shape::set(int64_t axis, int64_t dim) {
  require(dim >= -1, "a dimension cannot be {}", dim);
  if (has_rank()) dims_[internal::wrap_axis(axis, rank_)] = dim;
}

void Shape::push_back(int64_t dim) {
  require(dim >= -1, "a dimension cannot be {}", dim);
  require(rank_ < kMaxRank, "a tensor can have at most {} dimensions", kMaxRank);
  if (has_rank()) dims_[rank_++] = dim;
}

bool Shape::is_compatible_with(const Shape& other) const {
  if (!has_rank() || !other.has_rank()) return true;
  return std::equal(begin(), end(), other.begin(), other.end(), internal::dims_agree);
}

std::string to_string(const Shape& shape) {
  if (!shape.has_rank()) return "<unknown>";
  std::string text = "[";
  for (const int64_t dim : shape) text.append(text.size() > 1 ? "," : "").append(dim < 0 ? "?" : std::to_string(dim));
  return text + "]";
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

}  // namespace engine
