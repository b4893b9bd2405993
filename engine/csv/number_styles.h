// Deciding, column by column, whether a comma or a point is the decimal mark.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/csv/number.h"
#include "engine/csv/split.h"

namespace engine::internal::csv {

// "1,5" and "1,234.5" can be read in one way only, and so show their column's style. "1,234" can be read in two, and is
// refused unless other cells settle it.
class NumberStyles {
 public:
  NumberStyles() = default;
  // `decimal_mark` is the user's choice, or 0 to learn from `sample`.
  NumberStyles(std::span<const Row> sample, char delimiter, char decimal_mark);

  // Reads a cell, and learns from it.
  Number read(size_t column, const Cell& cell);
  // Why `read` refused a cell.
  std::string complaint(size_t column, const Cell& cell) const;

 private:
  struct Style {
    char mark = 0;
    bool groups_thousands = false;  // With the other mark.
    int64_t line = 0;               // Of the cell that showed the mark; 0 when the user chose it.

    void learn(const Cell& cell);
  };

  Style& style_of(size_t column);

  Style initial_;
  std::vector<Style> columns_;
  // What the file as a whole suggests, for a column whose own cells are all ambiguous.
  Style likely_;
};

}  // namespace engine::internal::csv
