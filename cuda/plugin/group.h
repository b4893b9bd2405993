// The GPUs of a job's ranks, which average through NCCL on a stream beside the one that computes.
#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <type_traits>

#include "cuda/driver.h"

namespace engine::internal::gpu {

// See the functions of Driver that these serve. All throw on failure.
void prepare_group(GroupId* id);

class Group {
 public:
  Group(const GroupId& id, int rank, int size, cudaStream_t computing);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group();

  void start_average(void* numbers, size_t count, Number type) const;
  void finish_averages() const;

 private:
  void order(cudaStream_t first, cudaStream_t then) const;

  template <class Handle>
  using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cudaError_t (*)(Handle)>;

  cudaStream_t computing_;
  Owned<cudaStream_t> sending_{nullptr, cudaStreamDestroy};
  Owned<cudaEvent_t> event_{nullptr, cudaEventDestroy};
  void* communicator_ = nullptr;
};

}  // namespace engine::internal::gpu
