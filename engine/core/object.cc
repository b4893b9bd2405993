// Element handling that must also serve strings and objects.
#include "engine/core/object.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace engine::internal {
namespace {

bool holds_objects(DType dtype) { return dtype == DType::resource || dtype == DType::variant; }

template <class T>
bool equal_as(const Tensor& a, const Tensor& b) {
  const auto* first = static_cast<const T*>(a.data());
  return std::equal(first, first + a.size(), static_cast<const T*>(b.data()));
}

}  // namespace

Tensor object_tensor(DType dtype, ObjectPointer object) {
  Tensor tensor(dtype, Shape());
  *static_cast<ObjectPointer*>(tensor.data()) = std::move(object);
  return tensor;
}

Object* object_in(const Tensor& tensor) {
  if (!holds_objects(tensor.dtype()) || tensor.size() != 1) return nullptr;
  return static_cast<const ObjectPointer*>(tensor.data())->get();
}

void copy_elements(DType dtype, const void* from, void* to, int64_t count) {
  if (count == 0 || from == to) return;
  if (dtype == DType::string) {
    std::copy_n(static_cast<const std::string*>(from), count, static_cast<std::string*>(to));
  } else if (holds_objects(dtype)) {
    std::copy_n(static_cast<const ObjectPointer*>(from), count, static_cast<ObjectPointer*>(to));
  } else {
    std::memcpy(to, from, count * size_of(dtype));
  }
}

bool identical(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.size() == 0 || a.data() == b.data()) return true;
  if (a.dtype() == DType::string) return equal_as<std::string>(a, b);
  if (holds_objects(a.dtype())) return equal_as<ObjectPointer>(a, b);
  return std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

}  // namespace engine::internal
