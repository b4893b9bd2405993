// The kernels of the array ops, one function per file.
#pragma once

#include "engine/device/kernel.h"

namespace engine::internal {

void register_array_kernels(KernelTable& table);

void register_band_kernels(KernelTable& table);
void register_copy_kernels(KernelTable& table);
void register_gather_kernels(KernelTable& table);
void register_generator_kernels(KernelTable& table);
void register_search_kernels(KernelTable& table);

}  // namespace engine::internal
