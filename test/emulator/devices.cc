// Errors, and the devices that ENGINE_EMULATOR_DEVICES asks for: a number, or "no-driver".
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "test/emulator/machine.h"

namespace emulator {
namespace {

thread_local std::string reason;

}  // namespace

std::unique_lock<std::recursive_mutex> lock() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

Statistics& statistics() {
  static Statistics all;
  return all;
}

cudaError_t refuse(cudaError_t error, std::string why) {
  reason = std::move(why);
  return error;
}

const char* last_reason() { return reason.c_str(); }

}  // namespace emulator

using namespace emulator;

void engine_emulator_statistics(Statistics* now) {
  const auto guard = lock();
  *now = statistics();
}

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t /*error*/) { return last_reason(); }

cudaError_t cudaGetDeviceCount(int* count) {
  const char* asked = std::getenv("ENGINE_EMULATOR_DEVICES");
  if (asked != nullptr && std::string_view(asked) == "no-driver")
    return refuse(cudaErrorInsufficientDriver, "no driver");
  *count = asked != nullptr ? std::atoi(asked) : 1;
  return *count > 0 ? cudaSuccess : refuse(cudaErrorNoDevice, "no device");
}

cudaError_t cudaSetDevice(int /*device*/) { return cudaSuccess; }

// With few multiprocessors, grids are small and their loops take several turns.
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {"Emulator (not a GPU)", memory_capacity(), 2};
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  *value = attribute == cudaDevAttrComputeCapabilityMajor ? 9 : 0;
  return cudaSuccess;
}
