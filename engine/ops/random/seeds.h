// The seeds that builders give to stateful random ops.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/attr.h"

namespace engine::internal {

// The attributes `seed` and `seed2` for the next random op of the default graph. Both are 0 if nothing seeds it.
Attrs seed_attrs(std::optional<int64_t> op_seed);

}  // namespace engine::internal
