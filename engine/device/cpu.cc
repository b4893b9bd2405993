// The choice of an instruction set.
#include "engine/device/cpu.h"

#include "engine/graph/builtins.h"

namespace engine::internal {

std::vector<std::string> cpu_instruction_sets() {
  std::vector<std::string> names;
  for (const InstructionSet& set : kBuiltins.instruction_sets()) names.emplace_back(set.name);
  return names;
}

KernelTable& cpu_kernels(std::string_view instruction_set) {
  const std::vector<InstructionSet> sets = kBuiltins.instruction_sets();
  if (instruction_set.empty()) return sets.back().kernels();
  std::string names;
  for (const InstructionSet& set : sets) {
    if (set.name == instruction_set) return set.kernels();
    names.append(names.empty() ? "" : ", ").append(set.name);
  }
  fail(ErrorCode::unavailable, "the instruction set '{}' is not one of those usable here: {}", instruction_set, names);
}

}  // namespace engine::internal
