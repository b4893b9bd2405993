// Finding a CSV file's delimiter and header from its first rows.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/csv/split.h"

namespace engine::internal::csv {

struct Layout {
  char delimiter = ',';
  std::vector<Row> rows;         // The first that are not blank. They point into the text.
  std::optional<size_t> header;  // An index into `rows`. Empty when the table seems to begin with data.
};

// Examines the rows from `start` on. `delimiter` is the user's choice, or 0.
Layout detect_layout(std::string_view text, bool is_complete, Position start, char delimiter);

}  // namespace engine::internal::csv
