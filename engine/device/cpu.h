// The CPU back end, as the runtime sees it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/device/kernel.h"

namespace engine::internal {

// Those that this build has and this processor runs, best last.
std::vector<std::string> cpu_instruction_sets();

// The kernels for one of them, or for the best if the name is empty. Fails on any other name.
KernelTable& cpu_kernels(std::string_view instruction_set = {});

}  // namespace engine::internal
