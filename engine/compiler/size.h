// Arithmetic on sizes that are not known yet.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace engine::internal {

// A polynomial with integer coefficients over symbols, each of which stands for a dimension and so is not negative.
// What is no such polynomial, or overflows, is `unknown()`, which spreads through arithmetic as NaN does.
class Size {
 public:
  Size(int64_t number = 0) : constant_(number) {}
  static Size symbol(int id);
  static Size unknown();

  bool is_known() const { return is_known_; }
  std::optional<int64_t> number() const;
  std::optional<int> lone_symbol() const;
  // With repeats.
  std::vector<int> symbols() const;
  // False where the coefficients do not show it.
  bool is_never_negative() const;

  Size operator+(const Size& other) const;
  Size operator-(const Size& other) const { return *this + other * -1; }
  Size operator*(const Size& other) const;
  // Unknown unless it leaves no remainder, whatever the symbols are.
  Size operator/(const Size& divisor) const;
  Size substitute(const std::function<Size(int symbol)>& value_of) const;

  // Of the form, so that unknown sizes are equal.
  auto operator<=>(const Size&) const = default;

 private:
  struct Term {
    std::vector<int> symbols;  // Sorted.
    int64_t coefficient = 0;
    auto operator<=>(const Term&) const = default;
  };

  void add(const Term& term);
  std::vector<Term> all_terms() const;

  bool is_known_ = true;
  int64_t constant_ = 0;     // Apart, so that a number allocates nothing.
  std::vector<Term> terms_;  // Sorted, and none is zero.
};

}  // namespace engine::internal
