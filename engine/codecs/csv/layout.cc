// Finding a table's form from its first rows: the delimiter, the header and the decimal marks.
#include <algorithm>
#include <tuple>
#include <utility>

#include "engine/codecs/csv/reader.h"
#include "engine/core/fail.h"

namespace engine::internal::csv {
namespace {

constexpr size_t kSampleRows = 1000;

// A layout, and what its rows of data have in common.
struct Candidate : Layout {
  size_t width = 0, filled = 0;  // Medians.
  std::vector<size_t> numeric_columns;
  size_t digits = 0;  // In cells that are numbers. A wrong delimiter cuts numbers up or glues them to their neighbours.

  // Titles and notes are narrower than the table, or by chance wider.
  bool spans(const Row& row) const { return filled_width(row) >= filled && filled_width(row) <= width; }
  bool is_data(const Row& row) const {
    const size_t numbers =
        std::ranges::count_if(numeric_columns, [&](size_t i) { return i < row.size() && is_number(row[i].text); });
    return numbers > 0 && 2 * numbers >= numeric_columns.size();
  }
  bool is_table() const {
    return !numeric_columns.empty() && width > 1 && header && (has_row_labels || spans(rows[*header]));
  }
  // Whether every row of data is `extra` cells wider than the header.
  bool is_even(size_t extra) const {
    const auto fits = [&](const Row& row) { return row.size() == (header ? rows[*header].size() + extra : width); };
    return std::all_of(rows.begin() + (header ? *header + 1 : 0), rows.end(), fits);
  }
};

size_t median(std::vector<size_t> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[(values.size() - 1) / 2];
}

bool is_adjacent(const Row& above, const Row& below) { return below[0].line == above.back().line + 1; }

// Whether a row such as "name,2019,2020" is names: its numbers are years, those below are not, and either they count up
// or a word stands above a number.
bool has_years_for_names(const Row& row, const Row& below) {
  const auto is_year = [](std::string_view text) {
    return text.size() == 4 && text.find_first_not_of("0123456789") == text.npos && text >= "1800" && text <= "2100";
  };
  bool is_telling = false;
  for (size_t i = 0; i < std::min(row.size(), below.size()); ++i) {
    const std::string_view name = row[i].text;
    if (!is_number(name)) {
      is_telling = is_telling || (name >= "A" && !is_gap(name) && is_number(below[i].text));
      continue;
    }
    if (!is_year(name) || is_year(below[i].text)) return false;
    is_telling = is_telling || (i > 1 && parse_number(row[i - 1].text, '.') == *parse_number(name, '.') - 1);
  }
  return is_telling;
}

// The header is the first row of text that spans the table. Taking the last would silently drop a first row of "n/a".
std::optional<size_t> find_header(const Candidate& table) {
  const std::vector<Row>& rows = table.rows;
  // Such as "2024", or "Sales, 2024" and a blank row, above a row of names.
  const bool has_title_with_number =
      rows.size() > 2 && table.spans(rows[1]) && !table.is_data(rows[1]) &&
      (!table.spans(rows[0]) || (!is_number(rows[0][0].text) && !is_adjacent(rows[0], rows[1])));
  size_t first_data = has_title_with_number;
  while (first_data < rows.size() && !table.is_data(rows[first_data])) ++first_data;
  std::optional<size_t> header;
  for (size_t i = 0; i < first_data; ++i) {
    if (!table.spans(rows[i]) || table.is_data(rows[i])) continue;
    // Text that a blank row sets apart from a whole table, header included, is a title however wide it is.
    const bool heads_own_block = header && i + 1 == first_data && first_data < rows.size() &&
                                 !is_adjacent(rows[i - 1], rows[i]) && is_adjacent(rows[i], rows[i + 1]) &&
                                 !is_gap(rows[i][filled_width(rows[i]) - 1].text);
    const std::string_view first = header ? rows[*header][0].text : "";
    if (!header || heads_own_block || first.starts_with("# ") || (first == "#" && table.delimiter == kSpaces)) {
      header = i;
    }
  }
  if (!header && first_data + 1 < rows.size() && has_years_for_names(rows[first_data], rows[first_data + 1])) {
    header = first_data;
  }
  // A header of the wrong width is still the header: reading on reports the ragged row.
  if (!header && first_data > 0 && filled_width(rows[first_data - 1]) > 1) header = first_data - 1;
  return header;
}

Candidate try_delimiter(std::string_view text, bool is_complete, Position position, char delimiter) {
  Candidate table;
  table.delimiter = delimiter;
  Row next;
  while (table.rows.size() < kSampleRows && split_row(text, is_complete, delimiter, position, next) == Split::row) {
    if (filled_width(next) > 0 && !is_rule(next, delimiter)) table.rows.push_back(next);
  }
  std::vector<size_t> numbers_in_column, widths[2], filled_widths[2];  // Of rows without numbers, and with.
  for (const Row& row : table.rows) {
    numbers_in_column.resize(std::max(numbers_in_column.size(), row.size()));
    const size_t digits_before = table.digits;
    for (size_t i = 0; i < row.size(); ++i) {
      if (!is_number(row[i].text)) continue;
      ++numbers_in_column[i];
      table.digits += std::ranges::count_if(row[i].text, [](char c) { return c >= '0' && c <= '9'; });
    }
    widths[table.digits > digits_before].push_back(row.size());
    filled_widths[table.digits > digits_before].push_back(filled_width(row));
  }
  for (size_t i = 0; i < numbers_in_column.size(); ++i) {
    if (2 * numbers_in_column[i] > widths[1].size()) table.numeric_columns.push_back(i);
  }
  table.width = median(widths[table.digits > 0]);
  table.filled = median(filled_widths[table.digits > 0]);
  const auto data = std::ranges::find_if(table.rows, [&](const Row& row) { return row[0].text != "#"; });
  if (delimiter == kSpaces && data != table.rows.begin() && data != table.rows.end() && table.is_data(*data)) {
    Row& comment = data[-1];
    table.has_hash = comment.size() == table.width + 1;
    if (table.has_hash) comment.erase(comment.begin());
  }
  table.header = find_header(table);
  return table;
}

// R quotes the names of a header that lacks the labels' cell. In print, R and pandas leave the labels' place blank.
bool has_row_labels(std::string_view text, const Candidate& table) {
  if (!table.header || *table.header + 1 == table.rows.size() || !table.is_even(1)) return false;
  const auto indent = [&](const Cell& cell) {
    const std::string_view before(text.data(), cell.text.data());
    return before.size() - (before.find_last_of("\r\n") + 1);
  };
  const Cell &name = table.rows[*table.header][0], &label = table.rows[*table.header + 1][0];
  return (name.quoted && label.quoted) || indent(name) > indent(label) + label.text.size();
}

// Any space separates cells, unless that makes the rows ragged and keeping "New York" together does not.
Candidate try_spaces(std::string_view text, bool is_complete, Position start) {
  Candidate tables[] = {try_delimiter(text, is_complete, start, kSpaces),
                        try_delimiter(text, is_complete, start, kWideSpaces)};
  for (Candidate& table : tables) {
    if (table.width > 1 && table.is_even(0) && (table.digits == 0 || !table.numeric_columns.empty()))
      return std::move(table);
  }
  for (Candidate& table : tables) {
    table.has_row_labels = has_row_labels(text, table);
    if (table.has_row_labels) return std::move(table);
  }
  return std::move(tables[0]);
}

char other_mark(char mark) { return mark == '.' ? ',' : '.'; }
bool contains(std::string_view text, char mark) { return text.find(mark) != text.npos; }
bool has_mark(std::string_view text) { return contains(text, '.') || contains(text, ','); }

// Whether a cell such as "1,2" is as good a list of two items as it is a number. "130,5" and "0,5" are not.
bool may_be_list(std::string_view text) {
  const std::string_view first = text.substr(0, text.find(',')), second = text.substr(text.rfind(',') + 1);
  return first.size() + second.size() + 1 == text.size() && text.find_first_not_of("0123456789,") == text.npos &&
         !first.starts_with('0') && !second.starts_with('0') && first.size() <= std::max<size_t>(second.size(), 2);
}

}  // namespace

Layout detect_layout(std::string_view text, bool is_complete, Position start, char delimiter) {
  if (delimiter == kSpaces || delimiter == kWideSpaces) return try_spaces(text, is_complete, start);
  Candidate best = try_delimiter(text, is_complete, start, delimiter != 0 ? delimiter : '\t');
  if (delimiter != 0) return best;
  const auto score = [](const Candidate& table) {
    return std::tuple(table.is_table(), table.digits, table.header.has_value(), table.width > 1);
  };
  for (const char other : {';', ',', '|'}) {
    if (Candidate table = try_delimiter(text, is_complete, start, other); score(table) > score(best)) {
      best = std::move(table);
    }
  }
  if (best.is_table() && best.is_even(0)) return best;
  // Spaces also stand inside text and numbers, so they come last and must explain more.
  Candidate aligned = try_spaces(text, is_complete, start);
  const bool is_mostly_numbers = aligned.width > 1 && 2 * aligned.numeric_columns.size() > aligned.width;
  const bool is_plausible = best.is_table()
                                ? is_mostly_numbers && aligned.is_table() && aligned.is_even(0)
                                : is_mostly_numbers || (aligned.is_table() && (best.width == 1 || best.digits > 0));
  return is_plausible && aligned.digits > best.digits ? aligned : best;
}

std::optional<Layout> find_layout(std::string_view text, bool is_complete, char delimiter,
                                  std::span<const std::string> names) {
  std::optional<Candidate> best;
  for (const char candidate : {delimiter, '\t', ';', ',', '|', kWideSpaces, kSpaces}) {
    Candidate table = try_delimiter(text, is_complete, {}, candidate);
    const auto header = std::ranges::find_if(table.rows, [&](const Row& row) {
      std::unordered_set<std::string> cells;
      for (const Cell& cell : row) cells.insert(unescaped(cell));
      return std::ranges::all_of(names, [&](const std::string& name) { return cells.contains(name); });
    });
    if (header == table.rows.end()) continue;
    table.header = header - table.rows.begin();
    table.has_row_labels = (candidate == kSpaces || candidate == kWideSpaces) && has_row_labels(text, table);
    if (table.is_even(table.has_row_labels)) return table;
    if (!best) best = std::move(table);
  }
  return best;
}

std::vector<size_t> find_column_ends(std::string_view text, bool is_complete) {
  const size_t width = std::min(text.find_first_of("\r\n"), text.size());
  std::vector<size_t> ends;
  for (size_t i = 1; i < width; ++i) {
    if (text[i] == ' ' && text[i - 1] != ' ') ends.push_back(i);
  }
  // Where a word of the header ends, so does a word of every row or of none. Anything else may be a blank gap.
  const std::vector<size_t> word_ends = ends;
  for (size_t at = width, row = 0; !ends.empty(); at += width, ++row) {
    at = text.find_first_not_of("\r\n", at);
    if (at == text.npos) break;
    const std::string_view line = text.substr(at, text.find_first_of("\r\n", at) - at);
    if (!is_complete && at + line.size() == text.size()) break;
    if (line.size() != width) return {};
    std::vector<size_t> shared = word_ends;
    std::erase_if(shared, [&](size_t i) { return line[i] != ' ' || line[i - 1] == ' '; });
    if (row > 0 && shared != ends) return {};
    ends = std::move(shared);
  }
  for (const char delimiter : {'\t', ';', ',', '|', kSpaces}) {
    if (ends.empty()) break;
    const Candidate table = try_delimiter(text, is_complete, {}, delimiter);
    if (table.width > 1 && table.is_even(0)) ends.clear();
  }
  return ends;
}

void mark_column_ends(std::string& text, std::span<const size_t> ends) {
  for (size_t at = 0; !ends.empty() && at < text.size();) {
    const size_t line_end = std::min(text.find_first_of("\r\n", at), text.size());
    for (const size_t end : ends) {
      if (at + end < line_end && text[at + end] == ' ') text[at + end] = '\t';
    }
    at = line_end + 1;
  }
}

DecimalMarks::DecimalMarks(std::span<const Row> sample, size_t width, char delimiter, char chosen)
    : columns_(width, {.mark = chosen, .groups_thousands = chosen != 0}), delimiter_(delimiter) {
  bool points = false, commas = false, is_sure = false;
  for (size_t i = 0; chosen == 0 && i < width; ++i) {
    bool has_text = false, has_no_list = false;
    for (const Row& row : sample) {
      if (i >= row.size()) continue;
      columns_[i].learn(row[i]);
      has_text = has_text || !(is_number(row[i].text) || is_gap(row[i].text));
      has_no_list = has_no_list || (has_mark(row[i].text) && !may_be_list(row[i].text));
    }
    // A "1,2" among notes says nothing about the numbers in other columns.
    if (has_text || columns_[i].mark == 0) continue;
    (columns_[i].mark == '.' ? points : commas) = true;
    is_sure = is_sure || has_no_list;
  }
  // Semicolons mostly come from the countries where 1.234 is a thousand and more, but not always.
  const bool semicolons = delimiter == ';';
  shows_mark_ = points || commas;
  Style likely;
  if (points != commas) {
    likely = {.mark = points ? '.' : ',', .groups_thousands = is_sure && commas == semicolons};
  } else if (!points && !semicolons) {
    likely = {.mark = '.'};
  }
  likely_.assign(width, likely);
}

void DecimalMarks::default_to(size_t column, const DecimalMarks& model, size_t model_column) {
  Style style = model.columns_[model_column];
  if (style.mark == 0 && model.shows_mark_) style = model.likely_[model_column];
  if (style.mark == columns_[column].mark && style.groups_thousands) columns_[column].groups_thousands = true;
  // A change to commas between cells is a change to decimal points, unless the model has points between thousands.
  const bool has_own_style = shows_mark_ || (delimiter_ == ',' && model.delimiter_ != ',' && !style.groups_thousands);
  if (style.mark == likely_[column].mark) {
    likely_[column].groups_thousands |= style.groups_thousands;
  } else if (style.mark != 0 && !has_own_style) {
    likely_[column] = style;
  }
}

void DecimalMarks::Style::learn(const Cell& cell) {
  if (!has_mark(cell.text)) return;
  const bool point = parse_number(cell.text, '.').has_value(), comma = parse_number(cell.text, ',').has_value();
  if (point == comma) return;
  const char shown = point ? '.' : ',';
  if (mark == 0) *this = {.mark = shown, .line = cell.line};
  if (mark == shown && contains(cell.text, other_mark(mark))) groups_thousands = true;
}

std::optional<double> DecimalMarks::read(size_t column, const Cell& cell) {
  Style& style = columns_[column];
  if (style.mark == 0) style.learn(cell);
  if (style.mark == 0 && has_mark(cell.text)) {
    const Style& likely = likely_[column];
    const bool is_grouped = !contains(cell.text, likely.mark);
    if (likely.mark == 0 || !is_number(cell.text) || (is_grouped && !likely.groups_thousands)) return std::nullopt;
    style = {.mark = likely.mark, .groups_thousands = is_grouped, .line = cell.line};
  }
  if (style.mark != 0 && !style.groups_thousands && contains(cell.text, other_mark(style.mark))) {
    // Among 1.5 and 2.25, "3,125" is as likely to be a slip of the hand as three thousand.
    style.learn(cell);
    if (!style.groups_thousands) return std::nullopt;
  }
  const std::optional<double> number = parse_number(cell.text, style.mark != 0 ? style.mark : '.');
  return number && std::isnan(*number) ? std::nullopt : number;
}

std::string DecimalMarks::complaint(size_t column, const Cell& cell) const {
  if (cell.text.empty()) return "the cell is empty; fill it in or delete the row";
  const std::string shown = in_quotes(unescaped(cell));
  const std::optional<double> point = parse_number(cell.text, '.'), comma = parse_number(cell.text, ',');
  if (!point && !comma) return shown + " is not a number";
  if (std::isnan(point.value_or(0) + comma.value_or(0))) return shown + " is too large or too small for float64";
  if (point && comma) {
    return text(
        "{} is ambiguous: it is {} with a decimal point and {} with a decimal comma; say which with the "
        "option decimal_mark",
        shown, *point, *comma);
  }
  const int64_t line = columns_[column].line;
  return text("{} has a decimal {}, but {} a decimal {}", shown, point ? "point" : "comma",
              line == 0 ? "the option decimal_mark asks for" : text("line {} has", line), point ? "comma" : "point");
}

}  // namespace engine::internal::csv
