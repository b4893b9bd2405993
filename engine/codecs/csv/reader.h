// Reads a CSV file one row at a time, in memory that does not grow with the file.
#pragma once

#include <cmath>
#include <cstdio>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "engine/csv.h"

namespace engine::internal::csv {

// cells.cc

// The delimiters of aligned tables: any run of spaces and tabs, or only a run that is more than a single space.
constexpr char kSpaces = ' ', kWideSpaces = '\n';

struct Cell {
  std::string_view text;  // Without its padding and its quotes. A quote inside is still doubled.
  int64_t line = 0;
  bool quoted = false;
};
using Row = std::vector<Cell>;

// The start of a row.
struct Position {
  size_t offset = 0;
  int64_t line = 1;
};

// `end`: no whole row is left. `open_quote`: the row's last cell opens a quote and never properly closes it.
enum class Split { row, end, open_quote };

// Splits the row at `position` and moves past it. `is_complete` says that no more text will follow.
Split split_row(std::string_view text, bool is_complete, char delimiter, Position& position, Row& row);
// The number of cells up to the last one that holds anything: 0 for a blank row.
size_t filled_width(const Row& row);
// Whether a row is a line drawn across an aligned table, such as "--- ---".
bool is_rule(const Row& row, char delimiter);
std::string unescaped(const Cell& cell);
// The start of a text in single quotes, with escapes for what is invisible, is not UTF-8, or could drive a terminal.
std::string in_quotes(std::string_view text);
// The first 50 of them, with commas between.
std::string in_quotes(std::span<const std::string> texts);

// Accepts a sign, an exponent, and thousands grouped by the other mark, a space or an apostrophe. "NaN" and "inf" are
// not numbers. Gives NaN for a number beyond the range of float64.
std::optional<double> parse_number(std::string_view text, char decimal_mark);
inline bool is_number(std::string_view text) { return parse_number(text, '.') || parse_number(text, ','); }
// Whether a cell is empty, or a mark such as "NA" for a missing value.
bool is_gap(std::string_view text);

// layout.cc

struct Layout {
  char delimiter = ',';
  std::vector<Row> rows;         // The first that are not blank. They point into the text.
  std::optional<size_t> header;  // An index into `rows`. Empty when the table seems to begin with data.
  bool has_row_labels = false;   // A first column with no cell in the header, as R and pandas print.
  bool has_hash = false;         // The header begins with a "#" that heads no column, as NumPy writes.
};

// Examines the rows from `start` on. `delimiter` is the user's choice, or 0.
Layout detect_layout(std::string_view text, bool is_complete, Position start, char delimiter);
// The layout whose header has all of `names`, if there is one. `delimiter`, unless it is 0, is one more to try.
std::optional<Layout> find_layout(std::string_view text, bool is_complete, char delimiter,
                                  std::span<const std::string> names);
// Where the columns of a right-aligned table end in each line, if only that tells the spaces between cells from those
// inside them, as in what pandas prints. Otherwise empty.
std::vector<size_t> find_column_ends(std::string_view text, bool is_complete);
// Turns the spaces at those places into tabs.
void mark_column_ends(std::string& text, std::span<const size_t> ends);

// Each column's decimal mark. "1,5" and "1,234.5" can be read in one way only, and so show their column's. "1,234" can
// be read in two, and is refused unless other cells settle it.
class DecimalMarks {
 public:
  DecimalMarks() = default;
  // `chosen` is the user's choice, or 0 to learn from `sample`.
  DecimalMarks(std::span<const Row> sample, size_t width, char delimiter, char chosen);

  // Reads a column's ambiguous cells as another file's column was read, unless this file shows a style of its own.
  void default_to(size_t column, const DecimalMarks& model, size_t model_column);
  // Reads a cell, and learns from it.
  std::optional<double> read(size_t column, const Cell& cell);
  // Why `read` refused a cell.
  std::string complaint(size_t column, const Cell& cell) const;

 private:
  struct Style {
    char mark = 0;
    bool groups_thousands = false;  // With the other mark.
    int64_t line = 0;               // Of the cell that showed the mark; 0 when the user chose it.

    void learn(const Cell& cell);
  };

  std::vector<Style> columns_;
  std::vector<Style> likely_;  // What the file as a whole suggests, for a column whose own cells are all ambiguous.
  bool shows_mark_ = false;    // Some column of numbers does.
  char delimiter_ = 0;
};

// totals.cc

// Recognizes a spreadsheet's rows of totals and averages, which would pass for data when labels are not read.
class Totals {
 public:
  explicit Totals(size_t width = 0) : columns_(width) {}

  // Starts a row, and gives the column to blame if it is the first of the summary rows that end the table. `rest` is
  // the text below it, if the end of the file is in sight.
  std::optional<size_t> begin_row(const Row& row, std::optional<std::string_view> rest, char delimiter);
  // Takes in a number of the current row.
  void add(size_t column, double value);
  // At the end of the file: the column to blame if the first row is the total of the others.
  std::optional<size_t> check_first_row() const;

 private:
  struct Sum {
    double total = 0, count = 0;
  };
  struct Column {
    Sum unlabelled, all, section;  // A section is the rows since the last one with a label such as "Total".
    double least = INFINITY, most = -INFINITY;
    std::vector<double> first_values;  // For the median.
    int64_t last_row = 0;
  };
  struct Label;

  // `certain`: enough to outweigh rows of data below.
  enum class Match { none, likely, certain };

  Label label_of(const Row& row) const;
  Match match(const Row& row, const Label& label, bool recurs) const;

  std::vector<Column> columns_;
  int64_t rows_ = 0;
  bool is_labelled_ = false, has_new_label_ = false;
  std::vector<std::string> first_row_;
  std::unordered_map<std::string, int64_t> data_labels_;  // How many rows of data have each: "Average" may be a rating.
};

// reader.cc

// The names of the columns.
class Header {
 public:
  Header() = default;
  // `names` has an entry, perhaps empty, for each column of the file.
  Header(std::string path, int64_t line, std::vector<std::string> names);

  const std::vector<std::string>& names() const { return names_; }
  std::vector<std::string> filled_names() const;
  int64_t line() const { return line_; }
  // The column of that name. Fails when there is none, or more than one.
  size_t find(const std::string& name) const;
  // Such as "data.csv, line 3, column 2 ('age')", to begin a message.
  std::string location(int64_t line, size_t column) const;
  std::string location(size_t column) const { return location(line_, column); }

 private:
  std::string path_;
  int64_t line_ = 1;
  std::vector<std::string> names_;
  std::unordered_map<std::string, std::vector<size_t>> columns_;
};

class Reader {
 public:
  // Finds the layout and reads the header. `options.columns` plays no part.
  Reader(const std::string& path, const data::CsvOptions& options) : Reader(path, options, nullptr, {}) {}
  // For more rows of the columns `known_names`. The decimal marks of `model`, if any, are the default. A row that has
  // all of those names is the header, whatever the options say. No row is taken for a total.
  Reader(const std::string& path, const data::CsvOptions& options, const Reader* model,
         std::span<const std::string> known_names);

  const Header& header() const { return header_; }

  // Moves to the next row, and gives false at the end. Fails if the row does not fit the header, or sums up the others.
  // A row of delimiters alone is skipped unless `keep_empty`. In a table of one column, a blank line is an empty cell.
  bool next(bool keep_empty = false);
  // The current row, which lasts until `next`.
  const Row& row() const { return row_; }
  // A cell of the current row, if it is a number; and the same, but failing if it is not.
  std::optional<double> try_number(size_t column);
  double number(size_t column);
  // The message of that failure.
  std::string complaint(size_t column) const;

 private:
  Layout examine_start(data::CsvOptions& options, std::span<const std::string> known_names);
  void read_header(const Layout& layout, const data::CsvOptions& options);
  void read_more();
  bool next_line();
  void check_width() const;

  std::string path_;  // Printable.
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::string window_;        // The part of the file that is in memory.
  bool is_complete_ = false;  // The window reaches the end of the file.
  size_t filled_end_ = 0;     // From here on, the window has only blank rows.
  char delimiter_ = ',';
  std::vector<size_t> column_ends_;
  Position position_;
  Row row_;
  int64_t rows_read_ = 0, first_line_ = 0;
  Header header_;
  bool has_one_column_ = false;
  std::vector<size_t> unnamed_columns_;  // Between named ones. They must stay empty.
  DecimalMarks marks_;
  std::optional<Totals> totals_;
};

}  // namespace engine::internal::csv
