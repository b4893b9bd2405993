// A typed, dense, row-major array in host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/dtype.h"
#include "engine/shape.h"

namespace engine {

namespace internal {

template <class T>
struct OwningSpan : std::span<T> {
  std::shared_ptr<const void> owner;
};

}  // namespace internal

/// A handle to an array: copies share the elements, and `clone` duplicates them.
class Tensor {
 public:
  /// No tensor.
  Tensor() = default;
  /// Zeros, or empty strings.
  Tensor(DType dtype, const Shape& shape);

  /// A scalar.
  template <Element T>
  Tensor(T value) : Tensor(dtype_of<T>, Shape()) {
    *static_cast<T*>(data_) = std::move(value);
  }
  Tensor(const char* text) : Tensor(std::string(text)) {}

  /// A copy of `elements`, as a vector or in the given shape.
  template <Element T>
  Tensor(const std::vector<T>& elements) : Tensor(elements, Shape{static_cast<int64_t>(elements.size())}) {}
  template <Element T>
  Tensor(const std::vector<T>& elements, const Shape& shape) : Tensor(dtype_of<T>, shape) {
    require_size(elements.size());
    for (size_t i = 0; i < elements.size(); ++i) static_cast<T*>(data_)[i] = elements[i];
  }

  /// Elements written in braces: a vector, those of a shape, or the rows of a matrix. Ragged rows fail.
  template <Element T>
  Tensor(std::initializer_list<T> elements) : Tensor(std::vector<T>(elements)) {}
  template <Element T>
  Tensor(std::initializer_list<T> elements, const Shape& shape) : Tensor(std::vector<T>(elements), shape) {}
  template <Element T>
  Tensor(std::initializer_list<std::initializer_list<T>> rows)
      : Tensor(stack(std::vector<Tensor>(rows.begin(), rows.end()))) {}

  /// A tensor whose numbers are left as the allocator gave them.
  static Tensor uninitialized(DType dtype, const Shape& shape);
  /// Joins tensors of one type and shape along a new first axis.
  static Tensor stack(std::span<const Tensor> rows);

  /// A view of the caller's buffer, without a copy. Unless `owner` keeps the buffer alive, it must outlive the view.
  /// The engine never writes to a tensor that it is given, and copies a view without an owner if it must keep it.
  static Tensor wrap(DType dtype, const Shape& shape, const void* data, std::shared_ptr<const void> owner = nullptr);
  template <Element T>
  static Tensor wrap(const T* data, const Shape& shape) {
    return wrap(dtype_of<T>, shape, data);
  }

  /// Whether there is a tensor, and its type, shape and number of dimensions.
  bool has_value() const { return dtype_ != DType::invalid; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const& { return shape_; }
  Shape shape() && { return shape_; }
  int rank() const { return shape_.rank(); }
  /// The number of elements.
  int64_t size() const { return size_; }
  /// The bytes that the elements take.
  size_t byte_size() const { return size_ == 0 ? 0 : size_ * size_of(dtype_); }

  /// The first element, untyped.
  void* data() { return data_; }
  const void* data() const { return data_; }

  /// The elements in row-major order. `T` must be the tensor's own type.
  template <Element T>
  std::span<T> values() & {
    require_type(dtype_of<T>);
    return {static_cast<T*>(data_), static_cast<size_t>(size_)};
  }
  template <Element T>
  std::span<const T> values() const& {
    require_type(dtype_of<T>);
    return {static_cast<const T*>(data_), static_cast<size_t>(size_)};
  }
  /// Those of a temporary keep it alive, so `for (float x : session.run(y).values<float>())` is safe.
  template <Element T>
  internal::OwningSpan<T> values() && {
    return {values<T>(), owner_};
  }

  /// The only element, converted to `T`.
  template <Element T>
  T item() const {
    require_size(1);
    return dtype_ == dtype_of<T> ? *static_cast<const T*>(data_) : cast(dtype_of<T>).template values<T>()[0];
  }
  /// A copy of the elements, converted to `T`.
  template <Element T>
  std::vector<T> to_vector() const {
    const Tensor converted = cast(dtype_of<T>);
    const std::span<const T> elements = converted.values<T>();
    return std::vector<T>(elements.begin(), elements.end());
  }

  /// The same numbers in another type, or this tensor if it has that type. Floats truncate to integers and saturate.
  Tensor cast(DType dtype) const;
  /// The same elements, shared, in another shape.
  Tensor reshaped(const Shape& shape) const;
  /// A copy that shares nothing.
  Tensor clone() const;
  /// This tensor, or a clone if it is a view without an owner.
  Tensor owned() const { return owner_ || !has_value() ? *this : clone(); }
  /// Whether no other handle shares the elements, so that writing to them surprises no one.
  bool is_unique() const;

 private:
  void require_type(DType dtype) const;
  void require_size(size_t count) const;

  DType dtype_ = DType::invalid;
  int64_t size_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
  Shape shape_;
};

/// The values in nested brackets. With `edge_items` >= 0, only that many show at each end of an axis, around "...".
std::string to_string(const Tensor& tensor, int64_t edge_items = -1);
/// Prints the values; a tensor of over 1,000 elements is cut to three at each end of an axis.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace engine
