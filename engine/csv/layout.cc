// Finding a CSV file's delimiter and header from its first rows.
#include "engine/csv/layout.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "engine/csv/number.h"

namespace engine::internal::csv {
namespace {

constexpr size_t kSampleRows = 1000;
constexpr char kDelimiters[] = {'\t', ';', ',', '|'};  // The first wins a tie.

std::vector<Row> split_sample(std::string_view text, bool is_complete, Position position, char delimiter) {
  std::vector<Row> rows;
  Row row;
  while (rows.size() < kSampleRows && split_row(text, is_complete, delimiter, position, row) == Split::row) {
    if (row.filled_width() > 0) rows.push_back(row);
  }
  return rows;
}

size_t median(std::vector<size_t> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[(values.size() - 1) / 2];
}

// What the rows of data have in common, when split at one delimiter.
struct Profile {
  size_t width = 0;
  size_t filled_width = 0;
  std::vector<size_t> numeric_columns;
  size_t digits = 0;  // In cells that are numbers. A wrong delimiter cuts numbers up or glues them to their neighbours.
};

Profile profile_of(const std::vector<Row>& rows) {
  Profile profile;
  std::vector<size_t> numbers_in_column, widths, filled_widths;
  for (const Row& row : rows) {
    numbers_in_column.resize(std::max(numbers_in_column.size(), row.cells.size()));
    const size_t digits_before = profile.digits;
    for (size_t i = 0; i < row.cells.size(); ++i) {
      if (!is_number(row.cells[i].text)) continue;
      ++numbers_in_column[i];
      profile.digits += std::ranges::count_if(row.cells[i].text, [](char c) { return c >= '0' && c <= '9'; });
    }
    if (profile.digits == digits_before) continue;
    widths.push_back(row.cells.size());
    filled_widths.push_back(row.filled_width());
  }
  for (size_t i = 0; i < numbers_in_column.size(); ++i) {
    if (2 * numbers_in_column[i] > widths.size()) profile.numeric_columns.push_back(i);
  }
  if (widths.empty()) {
    for (const Row& row : rows) {
      widths.push_back(row.cells.size());
      filled_widths.push_back(row.filled_width());
    }
  }
  profile.width = median(std::move(widths));
  profile.filled_width = median(std::move(filled_widths));
  return profile;
}

// Titles and notes are narrower than the table, or by chance wider.
bool spans_table(const Row& row, const Profile& profile) {
  return row.filled_width() >= profile.filled_width && row.filled_width() <= profile.width;
}

bool looks_like_data(const Row& row, const Profile& profile) {
  const size_t numbers = std::ranges::count_if(
      profile.numeric_columns, [&](size_t i) { return i < row.cells.size() && is_number(row.cells[i].text); });
  return numbers > 0 && 2 * numbers >= profile.numeric_columns.size();
}

bool is_comment(const Row& row) { return row.cells[0].text.starts_with("# "); }
bool is_adjacent(const Row& above, const Row& below) { return below.line() == above.cells.back().line + 1; }

// Such as "2024", or "Sales, 2024" and a blank row, above a row of names.
bool is_title_with_number(const Row& row, const Row& next, const Profile& profile) {
  const bool stands_apart = !is_number(row.cells[0].text) && !is_adjacent(row, next);
  return (!spans_table(row, profile) || stands_apart) && spans_table(next, profile) && !looks_like_data(next, profile);
}

// The header is the first row of text that spans the table. Taking the last would silently drop a first row of "n/a".
std::optional<size_t> find_header(const std::vector<Row>& rows, const Profile& profile) {
  size_t first_data = rows.size() > 2 && is_title_with_number(rows[0], rows[1], profile) ? 1 : 0;
  while (first_data < rows.size() && !looks_like_data(rows[first_data], profile)) ++first_data;
  std::optional<size_t> header;
  for (size_t i = 0; i < first_data; ++i) {
    if (!spans_table(rows[i], profile) || looks_like_data(rows[i], profile)) continue;
    // Text that a blank row sets apart from a whole table, header included, is a title however wide it is.
    const bool heads_own_block = header && i + 1 == first_data && first_data < rows.size() &&
                                 !is_adjacent(rows[i - 1], rows[i]) && is_adjacent(rows[i], rows[i + 1]);
    if (!header || heads_own_block || is_comment(rows[*header])) header = i;
  }
  // A header of the wrong width is still the header: reading on reports the ragged row.
  if (!header && first_data > 0 && rows[first_data - 1].filled_width() > 1) header = first_data - 1;
  return header;
}

}  // namespace

Layout detect_layout(std::string_view text, bool is_complete, Position start, char delimiter) {
  Layout best;
  std::optional<std::tuple<bool, size_t, bool, bool>> best_score;
  for (const char candidate : kDelimiters) {
    Layout layout{.delimiter = delimiter != 0 ? delimiter : candidate};
    layout.rows = split_sample(text, is_complete, start, layout.delimiter);
    const Profile profile = profile_of(layout.rows);
    layout.header = find_header(layout.rows, profile);
    const bool is_table =
        profile.digits > 0 && profile.width > 1 && layout.header && spans_table(layout.rows[*layout.header], profile);
    const std::tuple score(is_table, profile.digits, layout.header.has_value(), profile.width > 1);
    if (!best_score || score > *best_score) {
      best = std::move(layout);
      best_score = score;
    }
    if (delimiter != 0) break;
  }
  return best;
}

}  // namespace engine::internal::csv
