// Splitting CSV text into rows and cells: RFC 4180, plus padding and any style of line end.
#include "engine/csv/split.h"

namespace engine::internal::csv {
namespace {

constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

bool is_line_end(char letter) { return letter == '\n' || letter == '\r'; }

// The length of the padding character at the start of `text`, or 0.
size_t leading_pad(std::string_view text) {
  return text.starts_with(' ') || text.starts_with('\t') ? 1 : text.starts_with(kNoBreakSpace) ? 2 : 0;
}

size_t trailing_pad(std::string_view text) {
  return text.ends_with(' ') || text.ends_with('\t') ? 1 : text.ends_with(kNoBreakSpace) ? 2 : 0;
}

std::string_view trimmed(std::string_view text) {
  while (const size_t pad = leading_pad(text)) text.remove_prefix(pad);
  while (const size_t pad = trailing_pad(text)) text.remove_suffix(pad);
  return text;
}

size_t find_cell_end(std::string_view text, size_t at, char delimiter) {
  while (at < text.size() && text[at] != delimiter && !is_line_end(text[at])) ++at;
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

}  // namespace

size_t Row::filled_width() const {
  size_t width = cells.size();
  while (width > 0 && cells[width - 1].text.empty()) --width;
  return width;
}

Split split_row(std::string_view text, bool is_complete, char delimiter, Position& position, Row& row) {
  auto [at, line] = position;
  if (at == text.size()) return Split::end;
  row.cells.clear();
  while (true) {
    size_t end = find_cell_end(text, at, delimiter);
    Cell& cell = row.cells.emplace_back(Cell{trimmed(text.substr(at, end - at)), line});
    if (cell.text.starts_with('"')) {
      const size_t opening = cell.text.data() - text.data();
      const size_t closing = find_closing_quote(text, opening);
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
    // At the end of what has been read, the cell may go on, or a CR may be half of a CRLF.
    if (!is_complete && end + 1 >= text.size()) return Split::end;
    if (end == text.size() || text[end] != delimiter) {
      position = {end == text.size() ? end : end + (text.substr(end).starts_with("\r\n") ? 2 : 1), line + 1};
      return Split::row;
    }
    at = end + 1;
  }
}

std::string unescaped(const Cell& cell) {
  std::string result;
  for (size_t i = 0; i < cell.text.size(); i += cell.quoted && cell.text[i] == '"' ? 2 : 1) result += cell.text[i];
  return result;
}

}  // namespace engine::internal::csv
