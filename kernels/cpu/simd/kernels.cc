// The entry point of one instruction set's kernels.
#include "engine/device/kernel.h"

namespace engine::ENGINE_ISA {

using internal::KernelTable;

void register_attention_kernels(KernelTable& table);
void register_rotary_kernels(KernelTable& table);
void register_row_norm_kernels(KernelTable& table);
void register_block_matmul_kernels(KernelTable& table);
void register_integer_matmul_kernels(KernelTable& table);
void register_quantize_kernels(KernelTable& table);
void register_fused_kernels(KernelTable& table);
void register_elementwise_kernels(KernelTable& table);
void register_random_kernels(KernelTable& table);
void register_reduction_kernels(KernelTable& table);
void register_scan_kernels(KernelTable& table);
void register_segment_kernels(KernelTable& table);
void register_convolution_kernels(KernelTable& table);
void register_matmul_kernels(KernelTable& table);
void register_fused_product_kernels(KernelTable& table);
void register_pooling_kernels(KernelTable& table);
void register_softmax_kernels(KernelTable& table);
void register_solve_kernels(KernelTable& table);

void register_kernels(KernelTable& table) {
  // One call for each file of this folder.
  register_attention_kernels(table);
  register_rotary_kernels(table);
  register_row_norm_kernels(table);
  register_block_matmul_kernels(table);
  register_integer_matmul_kernels(table);
  register_quantize_kernels(table);
  register_fused_kernels(table);
  register_elementwise_kernels(table);
  register_random_kernels(table);
  register_reduction_kernels(table);
  register_scan_kernels(table);
  register_segment_kernels(table);
  register_convolution_kernels(table);
  register_matmul_kernels(table);
  register_fused_product_kernels(table);
  register_pooling_kernels(table);
  register_softmax_kernels(table);
  register_solve_kernels(table);
}

}  // namespace engine::ENGINE_ISA
