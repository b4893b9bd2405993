// Convolutions and their gradients through cuDNN.
#pragma once

#include <cudnn.h>

#include <map>
#include <memory>
#include <type_traits>
#include <vector>

#include "cuda/driver.h"

namespace engine::internal::gpu {

template <class Handle>
using CudnnPointer = std::unique_ptr<std::remove_pointer_t<Handle>, cudnnStatus_t (*)(Handle)>;

struct ConvolutionHandle {
  Convolution::Pass pass;
  Number type;
  CudnnPointer<cudnnTensorDescriptor_t> input, output;
  CudnnPointer<cudnnFilterDescriptor_t> filter;
  CudnnPointer<cudnnConvolutionDescriptor_t> window;
  int algorithm = 0;  // Of the pass's own enumeration.
  size_t workspace_bytes = 0;
};

class Convolutions {
 public:
  explicit Convolutions(cudaStream_t stream);

  // Fails as `unsupported` if cuDNN has no suitable algorithm.
  const ConvolutionHandle& prepare(const Convolution& convolution, Precision precision);
  void run(const ConvolutionHandle& prepared, const void* first, const void* second, void* result,
           void* workspace) const;

 private:
  CudnnPointer<cudnnHandle_t> handle_;
  std::map<std::vector<int64_t>, ConvolutionHandle> prepared_;
};

}  // namespace engine::internal::gpu
