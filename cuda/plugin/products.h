// Matrix products through cuBLAS.
#pragma once

#include <cublas_v2.h>

#include <memory>
#include <type_traits>

#include "cuda/driver.h"

namespace engine::internal::gpu {

class Products {
 public:
  explicit Products(cudaStream_t stream);

  void multiply(const Product& product, Precision precision, const void* a, const void* b, void* c) const;

 private:
  std::unique_ptr<void, decltype(&cudaFree)> workspace_{nullptr, cudaFree};
  std::unique_ptr<std::remove_pointer_t<cublasHandle_t>, decltype(&cublasDestroy)> handle_{nullptr, cublasDestroy};
};

}  // namespace engine::internal::gpu
