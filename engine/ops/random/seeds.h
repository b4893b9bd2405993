// The seeds that builders give to stateful random ops.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/attr.h"

namespace engine::internal {

// The attributes `seed` and `seed2` for the next random op of the default graph. Both are 0 if nothing seeds it.
Attrs seed_attrs(std::optional<int64_t> op_seed);

// The latest `set_random_seed` of the default graph. Both are 0 if there was none.
struct SeedSetting {
  int64_t seed = 0;
  int64_t serial = 0;  // Grows with each call, in any graph.
};
SeedSetting seed_setting();

// The epoch that follows the latest pass over some data in the default graph. `set_random_seed` takes all back to 0.
int64_t next_epoch_of(uint64_t source);
void set_next_epoch_of(uint64_t source, int64_t epoch);

}  // namespace engine::internal
