// The names of devices, and the GPUs that the plugin finds.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cuda/driver.h"

namespace engine::internal::gpu {

struct DeviceName {
  static constexpr int kAnyOrdinal = -1;

  // Accepts "gpu", "/gpu:0" and "/job:localhost/device:GPU:0" alike, and fails on a kind that the engine lacks.
  static DeviceName parse(std::string_view name);

  // Such as "/device:GPU:0".
  std::string text() const;

  bool is_gpu = false;
  int ordinal = kAnyOrdinal;
};

Precision parse_precision(std::string_view name);

// These two load the plugin. They fail as `unavailable`, saying whether it, the driver or the device is missing.
std::vector<DeviceInfo> list_gpus();
std::unique_ptr<Driver> open_gpu(int ordinal, DeviceInfo& info);

}  // namespace engine::internal::gpu
