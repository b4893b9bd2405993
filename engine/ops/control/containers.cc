// Lists of tensors and optional values, with the sums and zeros that their gradients need.
#include "engine/ops/control/containers.h"

#include <limits>
#include <memory>
#include <utility>

#include "engine/core/convert.h"
#include "engine/core/device_tensor.h"
#include "engine/core/shape_math.h"
#include "engine/core/types.h"

namespace engine::internal {
namespace {

// Adds what `more` knows, unless it disagrees.
Shape refined(const Shape& shape, const Shape& more) {
  return shape.is_compatible_with(more) ? merge_shapes(shape, more) : shape;
}

Tensor sum_of_numbers(const Tensor& a, const Tensor& b) {
  require(a.dtype() == b.dtype(), "cannot add {} to {}", b.dtype(), a.dtype());
  Tensor sum = Tensor::uninitialized(a.dtype(), a.shape());
  dispatch_plain(real_type(a.dtype()), [&]<class T>(T) {
    // Unsigned sums wrap, as those of the arithmetic kernels do.
    using Wide = std::conditional_t<std::integral<T>, uint64_t, std::conditional_t<HalfFloat<T>, float, T>>;
    const auto *x = static_cast<const T*>(a.data()), *y = static_cast<const T*>(b.data());
    const std::span out(static_cast<T*>(sum.data()), sum.byte_size() / sizeof(T));
    for (size_t i = 0; i < out.size(); ++i) out[i] = convert<T>(convert<Wide>(x[i]) + convert<Wide>(y[i]));
  });
  return sum;
}

Optional sum_of_optionals(const Optional& a, const Optional& b) {
  if (a.components.empty() || b.components.empty()) return a.components.empty() ? b : a;
  require(a.components.size() == b.components.size(), "cannot add optional values of {} and {} components",
          a.components.size(), b.components.size());
  Optional sum;
  for (size_t i = 0; i < a.components.size(); ++i) sum.components.push_back(sum_of(a.components[i], b.components[i]));
  return sum;
}

}  // namespace

TensorList::TensorList(DType dtype, const Shape& declared_shape, int64_t size, int64_t max_size)
    : dtype_(dtype), declared_shape_(declared_shape), max_size_(max_size) {
  resize(size);
}

const Tensor* TensorList::find(int64_t index) const {
  require(index >= 0 && index < size_, "index {} is out of range for a list of {} items", index, size_);
  return items_.find(index);
}

Tensor TensorList::get(int64_t index, const Shape& hint, const Shape& fallback) const {
  if (const Tensor* item = find(index)) {
    require(item->shape().is_compatible_with(hint), "the item has shape {}, not {}", item->shape(), hint);
    return *item;
  }
  const Tensor* zeroed = zeroed_.find(index);
  if (zeroed != nullptr && zeroed->shape().is_compatible_with(hint)) return zeros_of(*zeroed);
  const Shape shape = blank_shape(hint, fallback);
  require(shape.is_fully_defined() && dtype_ != DType::variant && dtype_ != DType::resource,
          "item {} of the list was never set, and zeros of type {} and shape {} cannot be made", index, dtype_, shape);
  return Tensor(dtype_, shape);
}

Shape TensorList::blank_shape(const Shape& hint, const Shape& fallback) const {
  return refined(refined(merge_shapes(declared_shape_, hint), common_shape_.value_or(hint)), fallback);
}

void TensorList::set(int64_t index, const Tensor& item) {
  find(index);
  require(item.dtype() == dtype_, "the list holds {}, not {}", dtype_, item.dtype());
  require(item.shape().is_compatible_with(declared_shape_), "the list holds items of shape {}, not {}", declared_shape_,
          item.shape());
  note_shape(item.shape());
  items_.set(index, item.owned());
}

void TensorList::resize(int64_t size) {
  const int64_t limit = max_size_ < 0 ? std::numeric_limits<int32_t>::max() : max_size_;
  require(size >= 0, "a list cannot have {} items", size);
  require(size <= limit, "the list can have at most {} items, not {}", limit, size);
  if (size < size_) {
    items_.truncate(size);
    zeroed_.truncate(size);
  }
  size_ = size;
}

void TensorList::push(const Tensor& item) {
  resize(size_ + 1);
  set(size_ - 1, item);
}

Tensor TensorList::pop(const Shape& hint, const Shape& fallback) {
  require(size_ > 0, "cannot pop from an empty list");
  Tensor last = get(size_ - 1, hint, fallback);
  --size_;
  items_.set(size_, {});
  if (!zeroed_.empty()) zeroed_.set(size_, {});
  return last;
}

TensorList TensorList::zeros() const {
  TensorList result = *this;
  result.zeroed_ = SparseVector::unite(items_, zeroed_, [](const Tensor& item, const Tensor&) { return item; });
  result.items_ = {};
  return result;
}

TensorList TensorList::plus(const TensorList& other) const {
  require(dtype_ == other.dtype_, "cannot add lists of {} and {}", dtype_, other.dtype_);
  require(size_ == other.size_, "cannot add lists of {} and {} items", size_, other.size_);
  TensorList result = *this;
  result.declared_shape_ = merge_shapes(declared_shape_, other.declared_shape_);
  if (other.common_shape_) result.note_shape(*other.common_shape_);
  result.items_ = SparseVector::unite(items_, other.items_, sum_of);
  if (zeroed_.empty()) result.zeroed_ = other.zeroed_;
  return result;
}

void TensorList::note_shape(const Shape& shape) {
  if (common_shape_ != shape) common_shape_ = relax_shapes(common_shape_.value_or(shape), shape);
}

Tensor variant_tensor(TensorList list) {
  return object_tensor(DType::variant, std::make_shared<TensorList>(std::move(list)));
}

Tensor variant_tensor(Optional optional) {
  return object_tensor(DType::variant, std::make_shared<Optional>(std::move(optional)));
}

Tensor zeros_of(const Tensor& tensor) {
  if (tensor.dtype() != DType::variant) return Tensor(tensor.dtype(), tensor.shape());
  const auto* optional = dynamic_cast<const Optional*>(object_in(tensor));
  if (optional == nullptr) return variant_tensor(object_as<TensorList>(tensor).zeros());
  Optional zeros;
  for (const Tensor& component : optional->components) zeros.components.push_back(zeros_of(component));
  return variant_tensor(std::move(zeros));
}

Tensor sum_of(const Tensor& a, const Tensor& b) {
  require(a.dtype() == b.dtype() && a.shape() == b.shape(), "cannot add items of {} {} and {} {}", a.dtype(), a.shape(),
          b.dtype(), b.shape());
  if (a.dtype() != DType::variant) return sum_of_numbers(on_host(a), on_host(b));
  const auto* optional = dynamic_cast<const Optional*>(object_in(a));
  if (optional != nullptr) return variant_tensor(sum_of_optionals(*optional, object_as<Optional>(b)));
  return variant_tensor(object_as<TensorList>(a).plus(object_as<TensorList>(b)));
}

Shape held_shape(const Tensor& variant) {
  const Object* object = object_in(variant);
  if (const auto* list = dynamic_cast<const TensorList*>(object))
    return list->common_shape().value_or(Shape::unknown());
  const auto* optional = dynamic_cast<const Optional*>(object);
  return optional != nullptr && optional->components.size() == 1 ? optional->components[0].shape() : Shape::unknown();
}

Shape described_shape(const Tensor& description) {
  if (description.rank() == 0) {
    require(description.item<int64_t>() == -1, "a scalar element shape must be -1, for an unknown rank");
    return Shape::unknown();
  }
  with_rank(description.shape(), 1, "the element shape");
  if (description.dtype() != int32) return Shape(description.values<int64_t>());
  Shape shape;
  for (const int32_t dim : description.values<int32_t>()) shape.push_back(dim);
  return shape;
}

}  // namespace engine::internal
