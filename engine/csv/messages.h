// The parts that messages about CSV files share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace engine::internal::csv {

// The start of a cell in single quotes, with escapes for what is invisible, is not UTF-8, or could drive a terminal.
std::string in_quotes(std::string_view cell);

// Such as "data.csv, line 3, column 2 ('age')". `column` counts from 0, and `name` may be empty.
std::string location(std::string_view path, int64_t line, size_t column, std::string_view name = {});

}  // namespace engine::internal::csv
