// Double-double arithmetic: about 32 digits, from the exact sums and products of Knuth and Dekker.
#pragma once

#include <span>

// The sum of two doubles, of which `low` is what rounding takes from `high`.
struct Wide {
  double high = 0, low = 0;
};

inline Wide normalized(double large, double small) {
  const double sum = large + small;
  return {sum, small - (sum - large)};
}

inline Wide operator-(Wide a) { return {-a.high, -a.low}; }

inline Wide operator+(Wide a, Wide b) {
  const double sum = a.high + b.high, part = sum - a.high;
  return normalized(sum, ((a.high - (sum - part)) + (b.high - part)) + (a.low + b.low));
}

inline Wide operator-(Wide a, Wide b) { return a + -b; }

// Halves of 26 bits multiply exactly. std::fma would be a call on baseline x86-64, and keep loops from vectorizing.
inline Wide operator*(Wide a, Wide b) {
  const auto halves = [](double x) {
    const double shifted = x * (0x1p27 + 1), top = shifted - (shifted - x);
    return Wide{top, x - top};
  };
  const Wide x = halves(a.high), y = halves(b.high);
  const double product = a.high * b.high;
  const double error = (((x.high * y.high - product) + x.high * y.low) + x.low * y.high) + x.low * y.low;
  return normalized(product, error + (a.high * b.low + a.low * b.high));
}

inline Wide operator/(Wide a, Wide b) {
  const double first = a.high / b.high;
  return normalized(first, (a - b * Wide{first}).high / b.high);
}

// sum += factor * terms. Most factors of a categorical column are 0.
template <class Term>
void add_multiple(std::span<Wide> sum, Wide factor, const Term* terms) {
  if (factor.high == 0) return;
  for (size_t i = 0; i < sum.size(); ++i) sum[i] = sum[i] + factor * Wide{terms[i]};
}
