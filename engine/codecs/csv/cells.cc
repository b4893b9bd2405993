// The syntax of cells: splitting text into them (RFC 4180, plus padding and any line end), numbers, and quoting.
#include <fast_float/fast_float.h>
#include <utf8proc.h>

#include <algorithm>
#include <utility>

#include "engine/codecs/csv/reader.h"
#include "engine/core/fail.h"
#include "engine/core/names.h"

namespace engine::internal::csv {
namespace {

// The bytes and the code point of the first character. A byte that is not UTF-8 is a character of code -1.
std::pair<size_t, int32_t> first_character(std::string_view text) {
  int32_t code = -1;
  const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
  return {size < 0 ? 1 : size, code};
}

// The bytes of the tab or space, of any width, that `text` begins with; or 0.
size_t leading_space(std::string_view text) {
  if (text.empty() || static_cast<uint8_t>(text[0]) < 0x80) return text.starts_with(' ') || text.starts_with('\t');
  const auto [size, code] = first_character(text);
  return utf8proc_category(code) == UTF8PROC_CATEGORY_ZS ? size : 0;
}

std::string_view trimmed(std::string_view text) {
  while (const size_t space = leading_space(text)) text.remove_prefix(space);
  for (size_t size = 1; size <= std::min<size_t>(text.size(), 3); ++size) {
    if (leading_space(text.substr(text.size() - size)) == size) text.remove_suffix(std::exchange(size, 0));
  }
  return text;
}

bool is_line_end(char letter) { return letter == '\n' || letter == '\r'; }
bool is_aligned(char delimiter) { return delimiter == kSpaces || delimiter == kWideSpaces; }

size_t find_cell_end(std::string_view text, size_t at, char delimiter) {
  for (; at < text.size() && text[at] != delimiter && !is_line_end(text[at]); ++at) {
    if (is_aligned(delimiter) && (text[at] == '\t' || (text[at] == ' ' && leading_space(text.substr(at + 1))))) break;
  }
  return at;
}

size_t find_closing_quote(std::string_view text, size_t opening) {
  size_t at = text.find('"', opening + 1);
  while (at != text.npos && text.substr(at + 1).starts_with('"')) at = text.find('"', at + 2);
  return at;
}

int64_t count_line_ends(std::string_view text) {
  int64_t count = 0;
  for (size_t i = 0; i < text.size(); ++i) count += is_line_end(text[i]) && !text.substr(i).starts_with("\r\n");
  return count;
}

std::optional<double> parse_plain(std::string_view text, char decimal_mark) {
  using fast_float::chars_format;
  constexpr chars_format kFormat = chars_format::general | chars_format::allow_leading_plus | chars_format::no_infnan;
  const char* const end = text.data() + text.size();
  double value = 0;
  const auto [stop, error] =
      fast_float::from_chars_advanced(text.data(), end, value, fast_float::parse_options(kFormat, decimal_mark));
  // "1." is a number, but "1," is a cell that was split at the wrong delimiter.
  if (error == std::errc::invalid_argument || stop != end || text.ends_with(',')) return std::nullopt;
  return error == std::errc() ? value : NAN;
}

size_t leading_digits(std::string_view text) { return std::min(text.find_first_not_of("0123456789"), text.size()); }

// Rewrites what parse_plain does not know. Groups that are not of three digits stay, and so fail to parse.
std::string without_typography(std::string_view text, char decimal_mark) {
  std::string plain;
  const auto move_over = [&](size_t count) {
    plain += text.substr(0, count);
    text.remove_prefix(count);
  };
  if (const auto [size, sign] = first_character(text); sign == '+' || sign == '-' || sign == U'\u2212') {
    plain = sign == '+' ? "+" : "-";
    text.remove_prefix(size);
  }
  const size_t digits = leading_digits(text);
  const bool may_be_grouped = digits >= 1 && digits <= 3 && text[0] != '0' && text.find_first_of("eE") == text.npos;
  move_over(digits);
  const auto [size, mark] = first_character(text);
  const std::string_view separator = text.substr(0, size);
  // Spreadsheets also group with a no-break or narrow space, or in Switzerland either apostrophe.
  const bool separates = mark == '.' || mark == ',' || mark == '\'' || mark == U'\u2019' ||
                         utf8proc_category(mark) == UTF8PROC_CATEGORY_ZS;
  while (may_be_grouped && separates && mark != decimal_mark && text.starts_with(separator) &&
         leading_digits(text.substr(size)) == 3) {
    text.remove_prefix(size);
    move_over(3);
  }
  return plain.append(text);
}

}  // namespace

Split split_row(std::string_view text, bool is_complete, char delimiter, Position& position, Row& row) {
  size_t at = position.offset;
  int64_t line = position.line;
  if (at == text.size()) return Split::end;
  const bool aligned = is_aligned(delimiter);
  const auto past_spaces = [&](size_t from) { return std::min(text.find_first_not_of(" \t", from), text.size()); };
  if (aligned) at = past_spaces(at);
  row.clear();
  while (true) {
    size_t end = find_cell_end(text, at, delimiter);
    Cell& cell = row.emplace_back(Cell{trimmed(text.substr(at, end - at)), line});
    if (cell.text.starts_with('"')) {
      const size_t opening = cell.text.data() - text.data(), closing = find_closing_quote(text, opening);
      if (closing == text.npos) return is_complete ? Split::open_quote : Split::end;
      const std::string_view inside = text.substr(opening + 1, closing - opening - 1);
      const int64_t line_ends = count_line_ends(inside);
      end = find_cell_end(text, closing + 1, delimiter);
      if (end == text.size() && !is_complete) return Split::end;
      if (trimmed(text.substr(closing + 1, end - closing - 1)).empty()) {
        cell = {trimmed(inside), line, true};
        line += line_ends;
      } else if (line_ends == 0) {
        cell.text = trimmed(text.substr(at, end - at));  // Plain text, such as: "Big" Joe
      } else {
        return Split::open_quote;  // A stray quote has swallowed rows, up to the next cell's opening quote.
      }
    }
    if (aligned) end = past_spaces(end);
    // At the end of what has been read, the cell or the line end may go on.
    if (!is_complete && end + 2 >= text.size()) return Split::end;
    if (end == text.size() || is_line_end(text[end])) {
      // CR CR LF is what Python's csv module writes to a file in text mode on Windows.
      const std::string_view rest = text.substr(end);
      position = {end + (rest.starts_with("\r\r\n") ? 3 : rest.starts_with("\r\n") ? 2 : !rest.empty()), line + 1};
      return Split::row;
    }
    at = aligned ? end : end + 1;
  }
}

size_t filled_width(const Row& row) {
  size_t width = row.size();
  while (width > 0 && row[width - 1].text.empty()) --width;
  return width;
}

bool is_rule(const Row& row, char delimiter) {
  const auto is_drawn = [](const Cell& cell) { return cell.text.find_first_not_of("-=+: ") == cell.text.npos; };
  return (is_aligned(delimiter) || delimiter == '|') && std::ranges::all_of(row, is_drawn) &&
         std::ranges::any_of(row, [](const Cell& cell) { return cell.text.size() >= 3; });
}

std::string unescaped(const Cell& cell) {
  if (!cell.quoted) return std::string(cell.text);
  std::string result;
  for (size_t i = 0; i < cell.text.size(); i += cell.text[i] == '"' ? 2 : 1) result += cell.text[i];
  return result;
}

std::string in_quotes(std::string_view source) {
  constexpr size_t kLongestShown = 60;
  size_t length = source.size() <= kLongestShown ? source.size() : 0;
  while (length < std::min(source.size(), kLongestShown - 3)) length += first_character(source.substr(length)).first;
  const std::string escaped = text("{:?}", source.substr(0, length));
  return text("'{}{}'", escaped.substr(1, escaped.size() - 2), length < source.size() ? "..." : "");
}

std::string in_quotes(std::span<const std::string> texts) {
  const size_t shown = std::min<size_t>(texts.size(), 50);
  std::string list;
  for (size_t i = 0; i < shown; ++i) list += (i > 0 ? ", " : "") + in_quotes(texts[i]);
  return shown < texts.size() ? text("{} and {} more", list, texts.size() - shown) : list;
}

std::optional<double> parse_number(std::string_view text, char decimal_mark) {
  if (text.empty() || (text[0] >= 'A' && text[0] <= 'z')) return std::nullopt;  // Most text, quickly.
  if (const std::optional<double> number = parse_plain(text, decimal_mark)) return number;
  return parse_plain(without_typography(text, decimal_mark), decimal_mark);
}

bool is_gap(std::string_view text) {
  // Not "Na", "None" or "-", which can be values.
  constexpr std::string_view kGaps[] = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "?"};
  return std::ranges::find(kGaps, text) != std::end(kGaps);
}

}  // namespace engine::internal::csv

std::string engine::data::csv_cell(std::string_view text) {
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
