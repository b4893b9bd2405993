// The dimensions of a tensor, which may be partly unknown while a graph is built.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

namespace engine {

/// A list of dimensions. `{}` is a scalar, -1 is an unknown dimension, and `Shape::unknown()` has an unknown rank.
/// Shapes never allocate.
class Shape {
 public:
  static constexpr int kMaxRank = 16;

  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  Shape(const std::vector<int64_t>& dims) : Shape(std::span(dims)) {}
  explicit Shape(std::span<const int64_t> dims);

  /// A shape of which nothing is known.
  static Shape unknown();
  /// A shape of `rank` unknown dimensions; a negative rank is unknown too.
  static Shape unknown(int64_t rank);

  /// The number of dimensions, or -1 when that is unknown.
  int rank() const { return rank_; }
  bool has_rank() const { return rank_ >= 0; }
  /// Whether the rank and every dimension are known.
  bool is_fully_defined() const;
  /// The product of the dimensions, or -1 when one is unknown. Fails if it overflows.
  int64_t num_elements() const;

  /// One dimension; a negative axis counts from the end. Gives -1 when the rank is unknown, and fails out of range.
  int64_t operator[](int64_t axis) const { return axis >= 0 && axis < rank_ ? dims_[axis] : checked_dim(axis); }
  const int64_t* begin() const { return dims_; }
  const int64_t* end() const { return dims_ + (rank_ < 0 ? 0 : rank_); }

  /// Changes one dimension. Like `push_back`, it leaves a shape of unknown rank as it is.
  void set(int64_t axis, int64_t dim);
  void push_back(int64_t dim);

  /// Whether one tensor could have both shapes.
  bool is_compatible_with(const Shape& other) const;

  /// Equal shapes are unknown in the same places.
  bool operator==(const Shape& other) const {
    if (rank_ != other.rank_) return false;
    for (int i = 0; i < rank_; ++i) {
      if (dims_[i] != other.dims_[i]) return false;
    }
    return true;
  }

 private:
  int64_t checked_dim(int64_t axis) const;

  int rank_ = 0;
  int64_t dims_[kMaxRank] = {};
};

/// Such as "[?,3]", "[]" or "<unknown>".
std::string to_string(const Shape& shape);
std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace engine
