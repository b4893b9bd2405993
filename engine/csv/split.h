// Splitting CSV text into rows and cells.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace engine::internal::csv {

struct Cell {
  std::string_view text;  // Without its padding and its quotes. A quote inside is still doubled.
  int64_t line = 0;
  bool quoted = false;
};

struct Row {
  std::vector<Cell> cells;

  int64_t line() const { return cells.front().line; }
  // The number of cells up to the last one that holds anything: 0 for a blank row.
  size_t filled_width() const;
};

// The start of a row.
struct Position {
  size_t offset = 0;
  int64_t line = 1;
};

enum class Split {
  row,
  end,        // No whole row is left in the text.
  open_quote  // The last of the row's cells opens a quote and never properly closes it.
};

// Splits the row at `position` and moves past it. `is_complete` says that no more text will follow.
Split split_row(std::string_view text, bool is_complete, char delimiter, Position& position, Row& row);

// The cell's text with doubled quotes made single.
std::string unescaped(const Cell& cell);

}  // namespace engine::internal::csv
