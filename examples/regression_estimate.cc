// Whitens the design by Gram-Schmidt on its Gram matrix, and computes residuals, in twice the precision of the data.
#include "examples/regression_estimate.h"

#include <algorithm>
#include <cmath>

using engine::Tensor;

namespace {

// How much of a term's spread may be its own, if it is to count as a repeat of others. R's lm drops a term at 1e-7,
// and so one of the powers in NIST's Filip; but a column that a spreadsheet computed is right to 1e-12 or better.
constexpr double kExactRepeat = 1e-10, kNearRepeat = 1e-2;
// What rounding the cells to float64 can leave of an exact repeat, relative to the sizes of the terms that cancel.
constexpr double kRoundingNoise = 1e-14;

double scale_below_one(double largest) {
  return largest == 0 ? 1 : std::ldexp(1, -std::max(std::ilogb(largest) + 1, -1000));
}

}  // namespace

Estimate::Estimate(const Samples& samples)
    : samples_(samples),
      rows_(samples.target.size()),
      terms_(samples.design.terms().size()),
      scales_(terms_),
      basis_(terms_, std::vector<Wide>(terms_)),
      gains_(terms_),
      coefficients_(terms_) {
  std::vector<double> row(terms_);
  double largest = 0;
  for (size_t i = 0; i < rows_; ++i) {
    samples.design.encode(i, row);
    for (size_t k = 0; k < terms_; ++k) scales_[k] = std::max(scales_[k], std::abs(row[k]));
    largest = std::max(largest, std::abs(samples.target[i]));
  }
  std::ranges::transform(scales_, scales_.begin(), scale_below_one);
  target_scale_ = scale_below_one(largest);

  std::vector<std::vector<Wide>> gram;  // Its lower triangle.
  for (size_t k = 0; k < terms_; ++k) gram.emplace_back(k + 1);
  Wide sum;
  for (size_t i = 0; i < rows_; ++i) {
    samples.design.encode(i, row);
    for (size_t k = 0; k < terms_; ++k) row[k] *= scales_[k];
    for (size_t k = 0; k < terms_; ++k) add_multiple(gram[k], {row[k]}, row.data());
    sum = sum + Wide{samples.target[i] * target_scale_};
  }
  orthogonalize(gram);

  const Wide mean = samples.design.has_intercept ? sum / Wide{double(rows_)} : Wide();
  coefficients_[0] = mean / Wide{scales_[0]};
  double squares = 0;
  for (const double y : samples.target) squares += std::pow((Wide{y * target_scale_} - mean).high, 2);
  spread_ = std::sqrt(squares / double(rows_));
}

// Takes the terms in order, so that of two that repeat each other the later is left out, as in R.
void Estimate::orthogonalize(const std::vector<std::vector<Wide>>& gram) {
  const auto root_mean = [&](Wide squares) { return std::sqrt(std::max(squares.high, 0.0) / double(rows_)); };
  std::vector<Wide> squares(terms_);  // Of each direction, before its gain.
  for (size_t j = 0; j < terms_; ++j) {
    const Wide offset = samples_.design.has_intercept ? gram[j][0] * gram[j][0] / gram[0][0] : Wide();
    term_spreads_.push_back(root_mean(gram[j][j] - offset));

    std::vector<Wide> shares(j);  // Of the earlier directions in this term.
    for (size_t k = 0; k < j; ++k) add_multiple(std::span(shares).subspan(k), gram[j][k], &basis_[k][k]);
    squares[j] = gram[j][j];
    for (size_t m = 0; m < j; ++m) {
      const Wide product = shares[m];
      shares[m] = gains_[m] == 0 ? Wide() : product / squares[m];
      squares[j] = squares[j] - product * shares[m];
    }
    basis_[j][j] = {1};
    double cancelled = root_mean(gram[j][j]);
    for (size_t k = 0; k < j; ++k) {
      for (size_t m = k; m < j; ++m) basis_[k][j] = basis_[k][j] - shares[m] * basis_[k][m];
      cancelled += std::abs(basis_[k][j].high) * root_mean(gram[k][k]);
    }

    const double own = root_mean(squares[j]), spread = term_spreads_[j];
    Repeat repeat{j, own <= std::max(kExactRepeat * spread, kRoundingNoise * cancelled)};
    gains_[j] = repeat.is_exact ? 0 : 1 / own;
    rank_ += !repeat.is_exact;
    if (!repeat.is_exact && own >= kNearRepeat * spread) continue;
    const double least_part = (repeat.is_exact ? 1e-6 : kNearRepeat) * spread;
    for (size_t k = samples_.design.has_intercept; k < j; ++k) {
      if (std::abs(basis_[k][j].high) * term_spreads_[k] > least_part) repeat.of.push_back(k);
    }
    repeats_.push_back(std::move(repeat));
  }
}

void Estimate::whiten(std::span<const double> row, std::span<Wide> scratch, double* out) const {
  std::ranges::fill(scratch, Wide());
  for (size_t k = 0; k < terms_; ++k) add_multiple(scratch.subspan(k), {row[k] * scales_[k]}, &basis_[k][k]);
  for (size_t j = 0; j < terms_; ++j) out[j] = scratch[j].high * gains_[j];
}

Wide Estimate::evaluate(std::span<const double> row) const {
  Wide sum;
  for (size_t k = 0; k < terms_; ++k) {
    if (row[k] != 0) sum = sum + coefficients_[k] * Wide{row[k] * scales_[k]};
  }
  return sum;
}

Tensor Estimate::whitened_features() const {
  Tensor features = Tensor::uninitialized(engine::float64, {int64_t(rows_), int64_t(terms_)});
  std::vector<double> row(terms_);
  std::vector<Wide> scratch(terms_);
  for (size_t i = 0; i < rows_; ++i) {
    samples_.design.encode(i, row);
    whiten(row, scratch, &features.values<double>()[i * terms_]);
  }
  return features;
}

Tensor Estimate::residuals() const {
  Tensor residuals = Tensor::uninitialized(engine::float64, {int64_t(rows_), 1});
  std::vector<double> row(terms_);
  for (size_t i = 0; i < rows_; ++i) {
    samples_.design.encode(i, row);
    residuals.values<double>()[i] = (Wide{samples_.target[i] * target_scale_} - evaluate(row)).high / spread_;
  }
  return residuals;
}

std::vector<Wide> Estimate::corrected(std::span<const double> weights) const {
  std::vector<Wide> result = coefficients_;
  for (size_t k = 0; k < weights.size(); ++k) {
    for (size_t j = k; j < terms_; ++j) result[k] = result[k] + basis_[k][j] * Wide{weights[j] * gains_[j] * spread_};
  }
  return result;
}

void Estimate::correct(std::span<const double> weights) { coefficients_ = corrected(weights); }

std::vector<double> Estimate::coefficients(std::span<const double> weights) const {
  std::vector<double> result;
  for (const Wide coefficient : corrected(weights)) {
    const size_t k = result.size();
    result.push_back(gains_[k] == 0 ? NAN : coefficient.high * (scales_[k] / target_scale_));
  }
  return result;
}

std::vector<double> Estimate::standardized(std::vector<double> coefficients) const {
  for (size_t k = 0; k < terms_; ++k) coefficients[k] *= term_spreads_[k] / scales_[k] / target_spread();
  coefficients.erase(coefficients.begin(), coefficients.begin() + samples_.design.has_intercept);
  return coefficients;
}

std::vector<double> Estimate::standard_errors(double sigma) const {
  std::vector<double> errors;
  for (size_t k = 0; k < terms_; ++k) {
    // The weights of whitened features are independent, each with a variance of sigma² / rows.
    double variance = 0;
    for (size_t j = k; j < terms_; ++j) variance += std::pow(basis_[k][j].high * gains_[j], 2) / double(rows_);
    errors.push_back(gains_[k] == 0 ? NAN : sigma * spread_ * std::sqrt(variance) * (scales_[k] / target_scale_));
  }
  return errors;
}

double Estimate::predict(std::span<const double> row) const { return evaluate(row).high / target_scale_; }

double Estimate::leverage(std::span<const double> row) const {
  std::vector<Wide> scratch(terms_);
  std::vector<double> whitened(terms_);
  whiten(row, scratch, whitened.data());
  double squares = 0;
  for (const double x : whitened) squares += x * x;
  return squares / double(rows_);
}
