// Reads a CSV file one row at a time, in memory that does not grow with the file.
#include "engine/csv/row_reader.h"

#include <algorithm>
#include <span>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/names.h"
#include "engine/csv/messages.h"

namespace engine::internal::csv {
namespace {

// Without a limit, one stray quote would pull the rest of a huge file into memory.
constexpr size_t kLongestRow = 16 << 20;
// Enough to tell a table from the titles above it, when rows are so wide that the first window has few.
constexpr size_t kLeastSampleRows = 10;

void check_options(const data::CsvOptions& options) {
  const std::string_view delimiter(&options.delimiter, 1), mark(&options.decimal_mark, 1);
  require(delimiter.find_first_of("\"\r\n") == delimiter.npos, "the delimiter cannot be {}", in_quotes(delimiter));
  require(mark[0] == 0 || mark == "." || mark == ",", "decimal_mark must be '.' or ',', not {}", in_quotes(mark));
  require(options.header_line >= 0, "header_line counts from 1, so it cannot be {}", options.header_line);
}

std::vector<std::string> names_in(const Row& row) {
  std::vector<std::string> names;
  for (const Cell& cell : std::span(row.cells).first(row.filled_width())) names.push_back(unescaped(cell));
  return names;
}

}  // namespace

RowReader::RowReader(const std::string& path, const data::CsvOptions& options)
    : path_(path), file_(path), header_(path, 1, options.names) {
  check_options(options);
  const Layout layout = examine_start(options);
  delimiter_ = layout.delimiter;
  // The layout's rows point into the window, which reading the header can move: learn from them first.
  const bool has_header = options.header_line > 0 || options.names.empty();
  const size_t first_data = !has_header ? 0 : options.header_line > 0 ? 1 : layout.header.value_or(0) + 1;
  const auto sample = std::span(layout.rows).subspan(std::min(first_data, layout.rows.size()));
  styles_ = NumberStyles(sample, delimiter_, options.decimal_mark);
  if (has_header) read_header(layout, options);
}

Layout RowReader::examine_start(const data::CsvOptions& options) {
  // Lines, not rows: what is above the header need not be CSV, and may have a quote that never closes.
  while (position_.line < options.header_line) {
    const std::string_view rest = file_.window().substr(position_.offset);
    const size_t end = rest.find_first_of("\r\n");
    if (!file_.is_complete() && (end == rest.npos || end + 1 == rest.size())) {
      read_more();
      continue;
    }
    if (end == rest.npos) {
      position_.offset += rest.size();
      break;
    }
    position_ = {position_.offset + end + (rest.substr(end).starts_with("\r\n") ? 2 : 1), position_.line + 1};
  }
  while (true) {
    Layout layout = detect_layout(file_.window(), file_.is_complete(), position_, options.delimiter);
    if (layout.rows.size() >= kLeastSampleRows || file_.is_complete() || file_.window().size() >= kLongestRow) {
      return layout;
    }
    read_more();
  }
}

void RowReader::read_header(const Layout& layout, const data::CsvOptions& options) {
  const int64_t line = options.header_line > 0 || !layout.header ? 0 : layout.rows[*layout.header].line();
  do {
    const bool found = next_filled_row();
    require(found || options.header_line > 0, "{}: the file is empty", printable(path_));
    require(found, "{}: header_line is {}, but the file ends sooner", printable(path_), options.header_line);
  } while (row_.line() < line);
  if (options.header_line > 0) {
    require(row_.line() == options.header_line, "{}: header_line is {}, but that line is blank", printable(path_),
            options.header_line);
  } else if (!layout.header) {
    fail(
        "{}: the table seems to have no header. Add a line of column names, or give them in the option names; if "
        "numbers are the names, give their line in the option header_line",
        location(path_, row_.line(), 0));
  }
  header_ = Header(path_, row_.line(), options.names.empty() ? names_in(row_) : options.names);

  // Unnamed columns on the left are a margin, or the row labels that pandas and R write.
  const std::vector<std::string>& names = header_.names();
  for (size_t i = 1; i < names.size(); ++i) {
    if (names[i].empty() && (!names[i - 1].empty() || !unnamed_columns_.empty())) unnamed_columns_.push_back(i);
  }
}

void RowReader::read_more() {
  if (file_.window().size() - position_.offset >= kLongestRow) {
    fail(ErrorCode::resource_exhausted, "{}, line {}: the row is longer than {} MiB; is a quote left open?",
         printable(path_), position_.line, kLongestRow >> 20);
  }
  file_.advance(std::exchange(position_.offset, 0));
}

bool RowReader::next_filled_row() {
  while (true) {
    const Split split = split_row(file_.window(), file_.is_complete(), delimiter_, position_, row_);
    if (split == Split::open_quote) {
      fail("{}: the quote that opens this cell is not closed",
           header_.location(row_.cells.back().line, row_.cells.size() - 1));
    }
    if (split == Split::row && row_.filled_width() > 0) return true;
    if (split == Split::end) {
      if (file_.is_complete()) return false;
      read_more();
    }
  }
}

void RowReader::check_width() const {
  const size_t expected = header_.names().size(), filled = row_.filled_width();
  if (row_.cells.size() < expected || filled > expected) {
    const size_t found = filled > expected ? filled : row_.cells.size();
    const bool may_be_split_numbers = found > expected && delimiter_ == ',';
    fail("{}: the row has {} cell{}, but the header has {}{}", header_.location(row_.line(), std::min(found, expected)),
         found, found == 1 ? "" : "s", expected,
         may_be_split_numbers ? "; a number or text with a comma in it needs quotes" : "");
  }
  for (const size_t column : unnamed_columns_) {
    if (row_.cells[column].text.empty()) continue;
    fail("{}: the column has no name, but line {} has a value in it", header_.location(header_.line(), column), line());
  }
}

bool RowReader::next() {
  if (!next_filled_row()) return false;
  ++rows_read_;
  check_width();
  return true;
}

double RowReader::number(size_t column) {
  const Cell& cell = row_.cells[column];
  if (const Number number = styles_.read(column, cell)) return number.value;
  const bool may_be_header = rows_read_ == 1 && std::ranges::none_of(row_.cells, is_number, &Cell::text);
  fail("{}: {}{}", header_.location(cell.line, column), styles_.complaint(column, cell),
       may_be_header ? text("; if this line is the header, and line {} a title, say so with the option header_line",
                            header_.line())
                     : "");
}

}  // namespace engine::internal::csv
