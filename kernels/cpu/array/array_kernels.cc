// Registers the kernels of the array ops.
#include "kernels/cpu/array/array_kernels.h"

namespace engine::internal {

void register_array_kernels(KernelTable& table) {
  register_band_kernels(table);
  register_copy_kernels(table);
  register_gather_kernels(table);
  register_generator_kernels(table);
  register_search_kernels(table);
}

}  // namespace engine::internal
