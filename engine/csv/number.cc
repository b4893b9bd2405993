// Reading one number as people write it, given its decimal mark.
#include "engine/csv/number.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <string>

namespace engine::internal::csv {
namespace {

constexpr std::string_view kMinusSign = "\u2212";
// Spreadsheets group with a no-break space, a narrow one, or in Switzerland either apostrophe.
constexpr std::string_view kGroupSeparators[] = {".", ",", " ", "\u00a0", "\u202f", "\u2009", "'", "\u2019"};

Number parse_plain(std::string_view text, char decimal_mark) {
  using fast_float::chars_format;
  constexpr chars_format kFormat = chars_format::general | chars_format::allow_leading_plus | chars_format::no_infnan;
  const char* const end = text.data() + text.size();
  double value = 0;
  const auto [stop, error] =
      fast_float::from_chars_advanced(text.data(), end, value, fast_float::parse_options(kFormat, decimal_mark));
  // "1." is a number, but "1," is a cell that was split at the wrong delimiter.
  if (error == std::errc::invalid_argument || stop != end || text.ends_with(',')) return {};
  return {error == std::errc() ? Number::Kind::valid : Number::Kind::out_of_range, value};
}

size_t count_leading_digits(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

// Rewrites what parse_plain does not know. Groups that are not of three digits stay, and so fail to parse.
std::string without_typography(std::string_view text, char decimal_mark) {
  std::string plain;
  const auto move_over = [&](size_t count) {
    plain += text.substr(0, count);
    text.remove_prefix(count);
  };
  if (text.starts_with(kMinusSign)) {
    plain = "-";
    text.remove_prefix(kMinusSign.size());
  } else if (text.starts_with('-') || text.starts_with('+')) {
    move_over(1);
  }
  const size_t first_group = count_leading_digits(text);
  const bool may_be_grouped =
      first_group >= 1 && first_group <= 3 && text[0] != '0' && text.find_first_of("eE") == text.npos;
  move_over(first_group);
  const auto* separator = std::ranges::find_if(kGroupSeparators, [&](auto mark) { return text.starts_with(mark); });
  if (may_be_grouped && separator != std::end(kGroupSeparators) && separator->front() != decimal_mark) {
    while (text.starts_with(*separator) && count_leading_digits(text.substr(separator->size())) == 3) {
      text.remove_prefix(separator->size());
      move_over(3);
    }
  }
  return plain.append(text);
}

}  // namespace

Number parse_number(std::string_view text, char decimal_mark) {
  const Number number = parse_plain(text, decimal_mark);
  if (number.kind != Number::Kind::not_a_number) return number;
  return parse_plain(without_typography(text, decimal_mark), decimal_mark);
}

}  // namespace engine::internal::csv
