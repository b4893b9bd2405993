// The entry point of the CPU back end.
#pragma once

#include "engine/graph/builtins.h"

namespace engine::internal {

std::vector<InstructionSet> usable_instruction_sets();

}  // namespace engine::internal
