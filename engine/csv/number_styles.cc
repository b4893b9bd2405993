// Deciding, column by column, whether a comma or a point is the decimal mark.
#include "engine/csv/number_styles.h"

#include <algorithm>

#include "engine/core/fail.h"
#include "engine/csv/messages.h"

namespace engine::internal::csv {
namespace {

bool contains(std::string_view text, char mark) { return text.find(mark) != text.npos; }
bool has_mark(std::string_view text) { return contains(text, '.') || contains(text, ','); }
bool reads_both_ways(std::string_view text) { return parse_number(text, '.') && parse_number(text, ','); }
std::string_view name_of(char mark) { return mark == '.' ? "point" : "comma"; }

}  // namespace

NumberStyles::NumberStyles(std::span<const Row> sample, char delimiter, char decimal_mark) {
  if (decimal_mark != 0) {
    initial_ = {.mark = decimal_mark, .groups_thousands = true};
    return;
  }
  for (const Row& row : sample) {
    for (size_t i = 0; i < row.cells.size(); ++i) style_of(i).learn(row.cells[i]);
  }
  const bool points = std::ranges::count(columns_, '.', &Style::mark) > 0;
  const bool commas = std::ranges::count(columns_, ',', &Style::mark) > 0;
  // Semicolons mostly come from the countries where 1.234 is a thousand and more, but not always.
  const bool semicolons = delimiter == ';';
  if (points != commas) {
    likely_ = {.mark = points ? '.' : ',', .groups_thousands = commas == semicolons};
  } else if (!points && !semicolons) {
    likely_ = {.mark = '.'};
  }
}

void NumberStyles::Style::learn(const Cell& cell) {
  if (!has_mark(cell.text)) return;
  const bool point = bool(parse_number(cell.text, '.')), comma = bool(parse_number(cell.text, ','));
  if (point == comma) return;
  const char shown = point ? '.' : ',';
  if (mark == 0) *this = {.mark = shown, .line = cell.line};
  if (mark == shown && contains(cell.text, other_mark(mark))) groups_thousands = true;
}

NumberStyles::Style& NumberStyles::style_of(size_t column) {
  if (column >= columns_.size()) columns_.resize(column + 1, initial_);
  return columns_[column];
}

Number NumberStyles::read(size_t column, const Cell& cell) {
  Style& style = style_of(column);
  if (style.mark == 0) {
    if (!has_mark(cell.text)) return parse_number(cell.text, '.');
    style.learn(cell);
  }
  if (style.mark == 0) {
    if (likely_.mark == 0 || !reads_both_ways(cell.text)) return {};
    const bool is_grouped = !contains(cell.text, likely_.mark);
    if (is_grouped && !likely_.groups_thousands) return {};
    style = {.mark = likely_.mark, .groups_thousands = is_grouped, .line = cell.line};
  }
  if (!style.groups_thousands && contains(cell.text, other_mark(style.mark))) {
    // Among 1.5 and 2.25, "3,125" is as likely to be a slip of the hand as three thousand.
    style.learn(cell);
    if (!style.groups_thousands) return {};
  }
  return parse_number(cell.text, style.mark);
}

std::string NumberStyles::complaint(size_t column, const Cell& cell) const {
  if (cell.text.empty()) return "the cell is empty; fill it in or delete the row";
  const std::string shown = in_quotes(unescaped(cell));
  const Number point = parse_number(cell.text, '.'), comma = parse_number(cell.text, ',');
  if (point && comma) {
    return text(
        "{} is ambiguous: it is {} with a decimal point and {} with a decimal comma; say which with the "
        "option decimal_mark",
        shown, point.value, comma.value);
  }
  if (point || comma) {
    const Style& style = columns_[column];
    const std::string source = style.line == 0 ? "the option decimal_mark asks for" : text("line {} has", style.line);
    return text("{} has a decimal {}, but {} a decimal {}", shown, name_of(other_mark(style.mark)), source,
                name_of(style.mark));
  }
  const bool out_of_range = point.kind == Number::Kind::out_of_range || comma.kind == Number::Kind::out_of_range;
  return shown + (out_of_range ? " is too large or too small for float64" : " is not a number");
}

}  // namespace engine::internal::csv
