// Reading variables where they lie.
#pragma once

#include "engine/compiler/plan.h"

namespace engine::internal {

// For a plan that runs under the session's writer lock, so that only its own steps can change a variable. A read whose
// last use comes no later than the next write becomes a plain pointer, with no snapshot for the write to copy around.
void borrow_variables(Plan& plan);

}  // namespace engine::internal
