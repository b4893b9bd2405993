// Reads a CSV file one row at a time, in memory that does not grow with the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/csv.h"
#include "engine/csv/header.h"
#include "engine/csv/layout.h"
#include "engine/csv/number_styles.h"
#include "engine/csv/split.h"
#include "engine/csv/text_file.h"

namespace engine::internal::csv {

class RowReader {
 public:
  // Finds the layout and reads the header. `options.columns` plays no part.
  RowReader(const std::string& path, const data::CsvOptions& options);

  const Header& header() const { return header_; }

  // Moves to the next row that is not blank, and gives false at the end. Fails if the row does not fit the header.
  bool next();
  // The line on which the current row begins.
  int64_t line() const { return row_.line(); }
  // The current row's cells, which last until `next`.
  const std::vector<Cell>& cells() const { return row_.cells; }
  // A cell of the current row. Fails unless it is a number.
  double number(size_t column);

 private:
  Layout examine_start(const data::CsvOptions& options);
  void read_header(const Layout& layout, const data::CsvOptions& options);
  bool next_filled_row();
  void read_more();
  void check_width() const;

  std::string path_;
  TextFile file_;
  char delimiter_ = ',';
  Position position_;
  Row row_;
  int64_t rows_read_ = 0;
  Header header_;
  std::vector<size_t> unnamed_columns_;  // Between named ones. They must stay empty.
  NumberStyles styles_;
};

}  // namespace engine::internal::csv
