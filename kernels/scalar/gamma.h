// The formulas of the gamma function's logarithm and its derivatives, worked out in double.
#pragma once

#include "kernels/scalar/functions.h"

namespace engine::internal::scalar {

// The first terms of each series are summed one by one, until the argument is large enough for its expansion.
inline constexpr int kDirectTerms = 16;

// B(2k) / 2k, where B are the Bernoulli numbers, for k from 1 to kExpansionTerms.
inline constexpr int kExpansionTerms = 6;
ENGINE_FORMULA double bernoulli_ratio(int k) {
  constexpr double kRatios[] = {1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240, 1.0 / 132, -691.0 / 32760};
  return kRatios[k - 1];
}

ENGINE_FORMULA double positive_digamma(double x) {
  double sum = 0;
  for (; x < kDirectTerms; x += 1) sum -= 1 / x;
  double expansion = 0;
  for (int k = kExpansionTerms; k > 0; --k) expansion = (expansion + bernoulli_ratio(k)) / (x * x);
  return sum + std::log(x) - 0.5 / x - expansion;
}

// The sum of (q + i)^-s over all i >= 0, for s > 1 and q > 0, by the Euler-Maclaurin formula.
ENGINE_FORMULA double hurwitz_zeta(double s, double q) {
  double sum = 0;
  for (int i = 0; i < kDirectTerms; ++i, q += 1) sum += std::pow(q, -s);
  sum += std::pow(q, 1 - s) / (s - 1) + 0.5 * std::pow(q, -s);
  double term = s * std::pow(q, -s - 1);
  for (int k = 1; k <= kExpansionTerms; ++k) {
    sum += bernoulli_ratio(k) * term;
    term *= (s + 2 * k - 1) * (s + 2 * k) / (q * q * (2 * k) * (2 * k + 1));
  }
  return sum;
}

struct Lgamma {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
#ifdef __CUDA_ARCH__
    return lgamma(x);
#else
    int sign = 0;  // std::lgamma keeps it in a global, for which threads would race.
    return static_cast<T>(lgamma_r(x, &sign));
#endif
  }
};

struct Digamma {
  template <class T>
  ENGINE_FORMULA T operator()(T x) const {
    if (x > 0) return static_cast<T>(positive_digamma(x));
    const double fraction = x - std::rint(x);
    if (fraction == 0 || fraction != fraction) return NAN;
    return static_cast<T>(positive_digamma(1.0 - x) - M_PI / std::tan(M_PI * fraction));
  }
};

struct Polygamma {
  template <class T>
  ENGINE_FORMULA T operator()(T n, T x) const {
    if (n == 0) return Digamma()(x);
    if (n < 0 || n != std::floor(n)) return NAN;
    const double s = n + 1.0, sign = std::fmod(s, 2.0) == 0 ? 1 : -1;
    if (x > 0) return static_cast<T>(sign * std::tgamma(s) * hurwitz_zeta(s, x));
    const double fraction = static_cast<double>(x) - std::floor(x);
    if (fraction == 0) return sign > 0 ? INFINITY : NAN;
    // The terms with a negative base are, but for their sign, the difference of two series.
    const double negative_terms = hurwitz_zeta(s, 1 - fraction) - hurwitz_zeta(s, 1.0 - x);
    return static_cast<T>(std::tgamma(s) * (sign * hurwitz_zeta(s, fraction) + negative_terms));
  }
};

}  // namespace engine::internal::scalar
