// The part of NCCL 2's interface that the plugin uses. NCCL is needed neither to build the plugin nor to load it.
#pragma once

#include <cuda_runtime.h>

#include "cuda/driver.h"

namespace engine::internal::gpu {

// Each function gives 0 for success.
struct Nccl {
  static constexpr int kFloat32 = 7, kFloat64 = 8, kAverage = 4;

  int (*get_unique_id)(GroupId* id);
  int (*comm_init_rank)(void** communicator, int size, GroupId id, int rank);
  int (*all_reduce)(const void* from, void* to, size_t count, int type, int operation, void* communicator,
                    cudaStream_t stream);
  int (*comm_abort)(void* communicator);
  const char* (*get_error_string)(int result);
};

// Loads it on first use. Throws if it is missing or too old.
const Nccl& nccl();

}  // namespace engine::internal::gpu
