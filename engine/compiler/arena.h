// Packing a plan's intermediate values into one block of memory.
#pragma once

#include <cstddef>

#include "engine/compiler/plan.h"

namespace engine::internal {

// Sets the position of every arena slot, and arena_bytes. Values whose lives do not overlap share memory.
void lay_out_arena(Plan& plan);

}  // namespace engine::internal
