// The entry point of one instruction set's kernels.
#include "engine/device/kernel.h"

namespace engine::ENGINE_ISA {

using internal::KernelTable;

void register_accumulate_kernels(KernelTable& table);

void register_kernels(KernelTable& table) {
  // One call for each file of this folder.
  register_accumulate_kernels(table);
}

}  // namespace engine::ENGINE_ISA
