// Writing a block of a variable in place.
#pragma once

#include <string_view>

#include "engine/variables.h"

namespace engine::internal {

// On the handle of a variable that holds working state, which a checkpoint does not keep unless it is asked to.
inline constexpr std::string_view kTransientMark = "_transient";

// assign_slice, where `misfit` begins the error for a block that does not fit.
Value write_slice(const Variable& variable, const Operand& begin, const Operand& value, std::string_view misfit,
                  std::string_view name);

}  // namespace engine::internal
