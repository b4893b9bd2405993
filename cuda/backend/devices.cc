// Parses device names, and greets the plugin.
#include "cuda/backend/devices.h"

#include <charconv>

#include "cuda/backend/stream.h"
#include "engine/core/fail.h"
#include "engine/core/names.h"
#include "engine/core/plugins.h"
#include "engine/core/unicode.h"

namespace engine::internal::gpu {
namespace {

const Plugin& plugin() {
  const Plugin& loaded = *reinterpret_cast<decltype(&engine_gpu_plugin)>(load_plugin("cuda", "engine_gpu_plugin"))();
  if (loaded.version != kDriverVersion) {
    fail(ErrorCode::unavailable, "the plugin {} is for another version of libengine: its interface is {}, not {}",
         find_plugin("cuda").value_or(""), loaded.version, kDriverVersion);
  }
  return loaded;
}

}  // namespace

DeviceName DeviceName::parse(std::string_view name) {
  std::string last = ascii_lower_case(name.substr(name.rfind('/') + 1));
  if (last.starts_with("device:")) last.erase(0, last.find(':') + 1);
  DeviceName parsed{.is_gpu = last.starts_with("gpu")};
  bool valid = last == "cpu" || last == "cpu:0" || last == "gpu";
  if (last.starts_with("gpu:")) {
    const char* end = last.data() + last.size();
    const auto [stop, error] = std::from_chars(last.data() + last.find(':') + 1, end, parsed.ordinal);
    valid = error == std::errc() && stop == end && parsed.ordinal >= 0;
  }
  require(valid, "there is no device '{}'; the names are /device:CPU:0 and /device:GPU:N, or cpu, gpu and gpu:N",
          printable(name));
  return parsed;
}

std::string DeviceName::text() const {
  return internal::text("/device:{}:{}", is_gpu ? "GPU" : "CPU", ordinal == kAnyOrdinal ? 0 : ordinal);
}

Precision parse_precision(std::string_view name) {
  if (name == "tf32") return Precision::tf32;
  if (name == "float16") return Precision::float16;
  if (name == "bfloat16") return Precision::bfloat16;
  require(name == "float32", "there is no GPU precision '{}'; the names are float32, tf32, float16 and bfloat16",
          printable(name));
  return Precision::float32;
}

std::vector<DeviceInfo> list_gpus() {
  const Plugin& cuda = plugin();
  int count = 0;
  check(cuda.count_devices(&count));
  std::vector<DeviceInfo> gpus(count);
  for (int i = 0; i < count; ++i) check(cuda.describe_device(i, &gpus[i]));
  return gpus;
}

std::unique_ptr<Driver> open_gpu(int ordinal, DeviceInfo& info) {
  const Plugin& cuda = plugin();
  int count = 0;
  check(cuda.count_devices(&count));
  if (ordinal >= count) {
    fail(ErrorCode::unavailable, "there is no GPU {}: the NVIDIA driver finds {}, numbered from 0", ordinal, count);
  }
  check(cuda.describe_device(ordinal, &info));
  Driver* driver = nullptr;
  check(cuda.open(ordinal, &driver));
  return std::unique_ptr<Driver>(driver);
}

}  // namespace engine::internal::gpu
