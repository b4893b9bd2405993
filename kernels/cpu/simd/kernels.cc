// The entry point of one instruction set's kernels.
#include "engine/device/kernel.h"

namespace engine::ENGINE_ISA {

using internal::KernelTable;

void register_accumulate_kernels(KernelTable& table);
void register_elementwise_kernels(KernelTable& table);
void register_random_kernels(KernelTable& table);
void register_reduction_kernels(KernelTable& table);
void register_scan_kernels(KernelTable& table);
void register_segment_kernels(KernelTable& table);

void register_kernels(KernelTable& table) {
  // One call for each file of this folder.
  register_accumulate_kernels(table);
  register_elementwise_kernels(table);
  register_random_kernels(table);
  register_reduction_kernels(table);
  register_scan_kernels(table);
  register_segment_kernels(table);
}

}  // namespace engine::ENGINE_ISA
