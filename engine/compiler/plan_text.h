// Plans as text, for people who want to see what the compiler made of a run.
#pragma once

#include <string>

#include "engine/compiler/plan.h"

namespace engine::internal {

// One line a step, with its slots, its op and the user's node.
std::string to_text(const Plan& plan);

}  // namespace engine::internal
