// Writing users' text into a CSV file so that it stays text.
#include "engine/core/names.h"
#include "engine/csv.h"

namespace engine::data {

std::string csv_cell(std::string_view text) {
  // An apostrophe gets another, so that a reader can always drop the first.
  constexpr std::string_view kFormulaStarts = "=+-@\t\r'", kKept = "\"\n\r\t";
  std::string cell = !text.empty() && kFormulaStarts.find(text[0]) != std::string_view::npos ? "'" : "";
  for (std::string_view rest = text; !rest.empty();) {
    const size_t plain = std::min(rest.find_first_of(kKept), rest.size());
    cell += internal::printable(rest.substr(0, plain));
    if (plain == rest.size()) break;
    cell.append(rest[plain] == '"' ? 2 : 1, rest[plain]);
    rest.remove_prefix(plain + 1);
  }
  return text.find_first_of("\"\n\r\t,;") == std::string_view::npos ? cell : '"' + cell + '"';
}

}  // namespace engine::data
