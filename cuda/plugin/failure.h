// Failures inside the plugin, which become a Status at its edge.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "cuda/driver.h"

namespace engine::internal::gpu {

struct Failure : std::runtime_error {
  Failure(Status::Code kind, const std::string& message) : std::runtime_error(message), code(kind) {}

  Status::Code code;
};

// Throws unless `error`, which `call` gave, is cudaSuccess.
void check_cuda(cudaError_t error, const char* call);

// In a catch block.
Status status_of_exception();

template <class Work>
Status guarded(const Work& work) {
  try {
    work();
    return {};
  } catch (const std::exception&) {
    return status_of_exception();
  }
}

}  // namespace engine::internal::gpu
