// What resource and variant tensors hold.
#pragma once

#include <memory>
#include <string_view>

#include "engine/core/fail.h"
#include "engine/tensor.h"

namespace engine::internal {

// A variable, a tensor list, a summary writer and so on. Subclasses name themselves in `static constexpr kKind`.
struct Object {
  virtual ~Object() = default;
};

using ObjectPointer = std::shared_ptr<Object>;

// A scalar of type resource or variant.
Tensor object_tensor(DType dtype, ObjectPointer object);

// Null unless the tensor is a resource or variant scalar that holds something.
Object* object_in(const Tensor& tensor);

// Checked, since an imported graph can hand any handle to any op.
template <class T>
T& object_as(const Tensor& tensor) {
  auto* object = dynamic_cast<T*>(object_in(tensor));
  if (object == nullptr) fail("expected a handle to {}", std::string_view(T::kKind));
  return *object;
}

// Copies `count` elements of any type between buffers that are the same or do not overlap.
void copy_elements(DType dtype, const void* from, void* to, int64_t count);

// Whether two tensors have the same type, shape and bits; objects are compared by identity.
bool identical(const Tensor& a, const Tensor& b);

}  // namespace engine::internal
