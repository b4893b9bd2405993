// Reading one number as people write it, given its decimal mark.
#pragma once

#include <string_view>

namespace engine::internal::csv {

struct Number {
  enum class Kind { valid, out_of_range, not_a_number };

  Kind kind = Kind::not_a_number;
  double value = 0;

  explicit operator bool() const { return kind == Kind::valid; }
};

constexpr char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

// Accepts a sign, an exponent, and thousands grouped by the other mark, a space or an apostrophe.
// "NaN" and "inf" are not numbers: in a table they stand for a gap.
Number parse_number(std::string_view text, char decimal_mark);

inline bool is_number(std::string_view text) { return parse_number(text, '.') || parse_number(text, ','); }

}  // namespace engine::internal::csv
