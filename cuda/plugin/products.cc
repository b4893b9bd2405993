// cuBLAS is column-major, so it is asked for the transposed product of the operands in the other order.
#include "cuda/plugin/products.h"

#include "cuda/plugin/factor.h"
#include "cuda/plugin/failure.h"

namespace engine::internal::gpu {
namespace {

// What NVIDIA recommends for Hopper. With a workspace of ours, cuBLAS allocates nothing while it is captured.
constexpr size_t kWorkspaceBytes = size_t{32} << 20;

void check_cublas(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Failure(status == CUBLAS_STATUS_ALLOC_FAILED ? Status::Code::out_of_memory : Status::Code::failed,
                std::string(call) + ": " + cublasGetStatusString(status));
}

cublasComputeType_t compute_type(Number type, Precision precision) {
  if (type == Number::float64) return CUBLAS_COMPUTE_64F;
  if (precision == Precision::tf32) return CUBLAS_COMPUTE_32F_FAST_TF32;
  if (precision == Precision::float16) return CUBLAS_COMPUTE_32F_FAST_16F;
  return precision == Precision::bfloat16 ? CUBLAS_COMPUTE_32F_FAST_16BF : CUBLAS_COMPUTE_32F;
}

}  // namespace

Products::Products(cudaStream_t stream) {
  void* workspace = nullptr;
  check_cuda(cudaMalloc(&workspace, kWorkspaceBytes), "cudaMalloc of the 32 MiB that cuBLAS works in");
  workspace_.reset(workspace);
  cublasHandle_t handle = nullptr;
  check_cublas(cublasCreate(&handle), "cublasCreate");
  handle_.reset(handle);
  // In this order, since setting the stream drops the workspace.
  check_cublas(cublasSetStream(handle, stream), "cublasSetStream");
  check_cublas(cublasSetWorkspace(handle, workspace, kWorkspaceBytes), "cublasSetWorkspace");
}

void Products::multiply(const Product& product, Precision precision, const void* a, const void* b, void* c) const {
  const void *one = factor(product.type, true), *kept = factor(product.type, product.accumulate);
  const auto operation = [](bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  const cudaDataType type = product.type == Number::float64 ? CUDA_R_64F : CUDA_R_32F;
  const int64_t m = product.m, n = product.n, k = product.k;
  const int64_t a_row = product.transpose_a ? m : k, b_row = product.transpose_b ? k : n;
  const cublasOperation_t on_a = operation(product.transpose_a), on_b = operation(product.transpose_b);
  const cublasComputeType_t compute = compute_type(product.type, precision);
  // The single product can split a long sum among blocks, which the batched one does not.
  if (product.batch == 1) {
    check_cublas(cublasGemmEx_64(handle_.get(), on_b, on_a, n, m, k, one, b, type, b_row, a, type, a_row, kept, c, type,
                                 n, compute, CUBLAS_GEMM_DEFAULT),
                 "cublasGemmEx");
    return;
  }
  check_cublas(cublasGemmStridedBatchedEx_64(handle_.get(), on_b, on_a, n, m, k, one, b, type, b_row, product.b_stride,
                                             a, type, a_row, product.a_stride, kept, c, type, n, m * n, product.batch,
                                             compute, CUBLAS_GEMM_DEFAULT),
               "cublasGemmStridedBatchedEx");
}

}  // namespace engine::internal::gpu
