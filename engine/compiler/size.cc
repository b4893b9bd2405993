// Polynomials in normal form.
#include "engine/compiler/size.h"

#include <algorithm>
#include <iterator>

namespace engine::internal {
namespace {

// Repeated squaring would otherwise take any time and memory.
constexpr size_t kMostTerms = 16, kHighestDegree = 8;

}  // namespace

Size Size::symbol(int id) {
  Size size;
  size.terms_ = {{{id}, 1}};
  return size;
}

Size Size::unknown() {
  Size size;
  size.is_known_ = false;
  return size;
}

std::optional<int64_t> Size::number() const {
  return is_known_ && terms_.empty() ? std::optional(constant_) : std::nullopt;
}

std::optional<int> Size::lone_symbol() const {
  if (constant_ != 0 || terms_.size() != 1 || terms_[0].coefficient != 1 || terms_[0].symbols.size() != 1) return {};
  return terms_[0].symbols[0];
}

std::vector<int> Size::symbols() const {
  std::vector<int> all;
  for (const Term& term : terms_) all.insert(all.end(), term.symbols.begin(), term.symbols.end());
  return all;
}

bool Size::is_never_negative() const {
  return is_known_ && constant_ >= 0 &&
         std::ranges::all_of(terms_, [](const Term& term) { return term.coefficient > 0; });
}

void Size::add(const Term& term) {
  if (!is_known_ || term.coefficient == 0) return;
  bool overflows = false;
  if (term.symbols.empty()) {
    overflows = __builtin_add_overflow(constant_, term.coefficient, &constant_);
  } else if (const auto like = std::ranges::lower_bound(terms_, term.symbols, {}, &Term::symbols);
             like == terms_.end() || like->symbols != term.symbols) {
    terms_.insert(like, term);
  } else {
    overflows = __builtin_add_overflow(like->coefficient, term.coefficient, &like->coefficient);
    if (like->coefficient == 0) terms_.erase(like);
  }
  if (overflows || terms_.size() > kMostTerms || term.symbols.size() > kHighestDegree) *this = unknown();
}

std::vector<Size::Term> Size::all_terms() const {
  std::vector<Term> all = terms_;
  if (constant_ != 0) all.push_back({{}, constant_});
  return all;
}

Size Size::operator+(const Size& other) const {
  if (!other.is_known_) return unknown();
  Size sum = *this;
  sum.add({{}, other.constant_});
  for (const Term& term : other.terms_) sum.add(term);
  return sum;
}

Size Size::operator*(const Size& other) const {
  if (!is_known_ || !other.is_known_) return unknown();
  Size product;
  if (terms_.empty() && other.terms_.empty()) {
    return __builtin_mul_overflow(constant_, other.constant_, &product.constant_) ? unknown() : product;
  }
  for (const Term& left : all_terms()) {
    for (const Term& right : other.all_terms()) {
      Term term;
      std::ranges::merge(left.symbols, right.symbols, std::back_inserter(term.symbols));
      if (__builtin_mul_overflow(left.coefficient, right.coefficient, &term.coefficient)) return unknown();
      product.add(term);
    }
  }
  return product;
}

Size Size::operator/(const Size& divisor) const {
  const std::vector<Term> factor = divisor.all_terms();
  if (!is_known_ || factor.size() != 1 || factor[0].coefficient < 0) return unknown();
  Size quotient;
  for (const Term& term : all_terms()) {
    if (term.coefficient % factor[0].coefficient != 0 || !std::ranges::includes(term.symbols, factor[0].symbols))
      return unknown();
    Term rest = {{}, term.coefficient / factor[0].coefficient};
    std::ranges::set_difference(term.symbols, factor[0].symbols, std::back_inserter(rest.symbols));
    quotient.add(rest);
  }
  return quotient;
}

Size Size::substitute(const std::function<Size(int)>& value_of) const {
  if (terms_.empty()) return *this;
  Size sum = constant_;
  for (const Term& term : terms_) {
    Size product = term.coefficient;
    for (const int id : term.symbols) product = product * value_of(id);
    sum = sum + product;
  }
  return sum;
}

}  // namespace engine::internal
