// Aligned columns of text on standard output.
#include "cli/table.h"

#include <algorithm>
#include <iostream>

#include "engine/core/names.h"

namespace engine::cli {

void print_table(const Rows& rows, std::string_view indent) {
  constexpr size_t kWidestColumn = 72;  // One long name should not push every row aside.
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], std::min(row[i].size(), kWidestColumn));
  }
  for (const auto& row : rows) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = internal::printable(row[i]);
      line.append(cell).append(2 + widths[i] - std::min(widths[i], cell.size()), ' ');
    }
    std::cout << line.erase(line.find_last_not_of(' ') + 1) << '\n';
  }
}

}  // namespace engine::cli
