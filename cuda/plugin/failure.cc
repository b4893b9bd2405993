// Sorts the CUDA runtime's errors into the kinds that the engine tells apart.
#include "cuda/plugin/failure.h"

namespace engine::internal::gpu {
namespace {

Status::Code code_of(cudaError_t error) {
  switch (error) {
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
    case cudaErrorSystemDriverMismatch: return Status::Code::no_driver;
    case cudaErrorNoDevice:
    case cudaErrorInvalidDevice:
    case cudaErrorDevicesUnavailable: return Status::Code::no_device;
    case cudaErrorMemoryAllocation: return Status::Code::out_of_memory;
    default: return Status::Code::failed;
  }
}

}  // namespace

void check_cuda(cudaError_t error, const char* call) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // Forgets it, or a library's next check would find it.
  throw Failure(code_of(error), std::string(call) + ": " + cudaGetErrorString(error));
}

Status status_of_exception() {
  thread_local std::string message;
  try {
    throw;
  } catch (const std::exception& error) {
    const auto* failure = dynamic_cast<const Failure*>(&error);
    message = error.what();
    return {failure != nullptr ? failure->code : Status::Code::failed, message.c_str()};
  }
}

}  // namespace engine::internal::gpu
