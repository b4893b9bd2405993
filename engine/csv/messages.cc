// The parts that messages about CSV files share.
#include "engine/csv/messages.h"

#include "engine/core/fail.h"
#include "engine/core/names.h"

namespace engine::internal::csv {

std::string in_quotes(std::string_view cell) {
  constexpr size_t kLongestShown = 60;
  size_t length = cell.size() <= kLongestShown ? cell.size() : kLongestShown - 3;
  // Finish the UTF-8 character that the cut falls in.
  while (length < cell.size() && length < kLongestShown && (cell[length] & 0xc0) == 0x80) ++length;
  const std::string escaped = text("{:?}", cell.substr(0, length));
  return text("'{}{}'", escaped.substr(1, escaped.size() - 2), length < cell.size() ? "..." : "");
}

std::string location(std::string_view path, int64_t line, size_t column, std::string_view name) {
  const std::string place = text("{}, line {}, column {}", printable(path), line, column + 1);
  return name.empty() ? place : text("{} ({})", place, in_quotes(name));
}

}  // namespace engine::internal::csv
