// Sparse gradients: that of a gather is zero but for the rows that were gathered, and need never be written out.
#pragma once

#include <optional>
#include <string_view>

#include "engine/graph.h"

namespace engine::internal {

// A table of `count` rows that is the sum of `values`, each in the row that the int64 `ids` gives. Ids may repeat.
struct Rows {
  Value values, ids, count;
};

// What `table` is made of, if it is a sum of scatters, as the gradient of one or more gathers is.
std::optional<Rows> rows_of(const Value& table);

// The table, in the form that `rows_of` takes apart.
Value table_of(const Rows& rows, std::string_view name = {});

}  // namespace engine::internal
