// What variant tensors hold: lists of tensors, and optional values.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engine/core/object.h"
#include "engine/ops/control/sparse_vector.h"

namespace engine::internal {

// A list in a tensor never changes: kernels change a copy, which takes constant time to make. An item that was never
// set stands for zeros.
class TensorList : public Object {
 public:
  static constexpr std::string_view kKind = "a tensor list";

  // Every item must fit `declared_shape`. A negative `max_size` sets no limit.
  TensorList(DType dtype, const Shape& declared_shape, int64_t size, int64_t max_size = -1);

  DType dtype() const { return dtype_; }
  int64_t size() const { return size_; }
  const Shape& declared_shape() const { return declared_shape_; }
  // What all the items that were ever set have in common; empty if there were none.
  const std::optional<Shape>& common_shape() const { return common_shape_; }

  // The item, or null if it was never set.
  const Tensor* find(int64_t index) const;
  // The item, which must fit `hint`, or zeros. Their shape comes from `hint`, from the list, and as a last resort from
  // `fallback`.
  Tensor get(int64_t index, const Shape& hint, const Shape& fallback) const;
  // The same shape for an item that is not there, as far as it is known.
  Shape blank_shape(const Shape& hint, const Shape& fallback) const;

  void set(int64_t index, const Tensor& item);
  void resize(int64_t size);
  void push(const Tensor& item);
  Tensor pop(const Shape& hint, const Shape& fallback);

  TensorList zeros() const;
  TensorList plus(const TensorList& other) const;

 private:
  void note_shape(const Shape& shape);

  DType dtype_;
  Shape declared_shape_;
  std::optional<Shape> common_shape_;
  int64_t size_ = 0;
  int64_t max_size_;
  SparseVector items_;
  SparseVector zeroed_;  // The items that zeros() stands for, which give their shapes.
};

struct Optional : Object {
  static constexpr std::string_view kKind = "an optional value";

  std::vector<Tensor> components;  // Empty if there is no value.
};

Tensor variant_tensor(TensorList list);
Tensor variant_tensor(Optional optional);

// These two take numbers, lists and optional values, nested to any depth.
Tensor zeros_of(const Tensor& tensor);
Tensor sum_of(const Tensor& a, const Tensor& b);

// What the items of a list, or the one component of an optional value, have in common; unknown if there are none.
Shape held_shape(const Tensor& variant);

// The shape that the elements of an `element_shape` input describe: -1 is an unknown dimension, or as a scalar, an
// unknown rank.
Shape described_shape(const Tensor& description);

}  // namespace engine::internal
