// Attributes that move a node within the order of a run, so that work elsewhere can go on between two nodes.
#pragma once

#include <string_view>

namespace engine::internal {

// It runs as soon as its inputs are ready.
inline constexpr std::string_view kRunsEarly = "_runs_early";
// It runs when nothing else can, but before writes to variables.
inline constexpr std::string_view kRunsLate = "_runs_late";

}  // namespace engine::internal
