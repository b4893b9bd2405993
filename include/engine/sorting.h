// Sorting along an axis.
#pragma once

#include <cstdint>
#include <string>

#include "engine/operand.h"

namespace engine {

/// The options of `sort` and `argsort`.
struct SortOptions {
  int64_t axis = -1;
  bool descending = false;
  std::string name = {};
};

/// Numbers or booleans in order. Equal elements keep their order in either direction, and NaN is larger than any
/// number. Each element's gradient goes back to where it came from.
Value sort(const Operand& x, const SortOptions& options = {});
/// The int32 position along the axis from which each element of `sort` comes.
Value argsort(const Operand& x, const SortOptions& options = {});

}  // namespace engine
