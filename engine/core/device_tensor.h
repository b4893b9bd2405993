// Tensors whose elements are on a GPU. They pass between the parts of a run and rest in lists; users never get one.
#pragma once

#include <cstddef>
#include <memory>

#include "engine/tensor.h"

namespace engine::internal {

class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;
  // Waits for the work that computes the bytes.
  virtual void download(void* to, const void* from, size_t bytes) = 0;
};

// `block` keeps `memory` alive. The shape is not empty.
Tensor device_tensor(DType dtype, const Shape& shape, std::shared_ptr<void> block, DeviceMemory& memory);

bool is_on_device(const Tensor& tensor);

// The tensor itself, or a copy if it is on a device.
Tensor on_host(const Tensor& tensor);

}  // namespace engine::internal
