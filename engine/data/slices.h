// Cutting tensors along their first axis.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "engine/core/shape_math.h"
#include "engine/tensor.h"

namespace engine::internal::pipeline {

// A view of one slice, which lasts as long as `owner` or else `tensor`.
inline Tensor slice_of(const Tensor& tensor, int64_t index, std::shared_ptr<const void> owner = nullptr) {
  const std::byte* first = static_cast<const std::byte*>(tensor.data());
  return Tensor::wrap(tensor.dtype(), sub_shape(tensor.shape(), 1),
                      first + tensor.byte_size() / tensor.shape()[0] * index, std::move(owner));
}

}  // namespace engine::internal::pipeline
