// The coefficients so far, and the coordinates in which gradient descent improves them.
#pragma once

#include <engine/tensor.h>

#include <span>
#include <vector>

#include "examples/regression_input.h"
#include "examples/regression_wide.h"

// A term that is, or nearly is, a linear combination of the terms before it.
struct Repeat {
  size_t term = 0;
  bool is_exact = false;   // It is then left out of the fit.
  std::vector<size_t> of;  // The terms of the combination, less the intercept.
};

// Descent crawls when features are correlated or unlike in scale, so it gets whitened ones: combinations of the terms
// that are uncorrelated and have a mean square of 1. Its weights, one for each, are a correction to the coefficients.
// Everything here is in double-double, since whitening cancels as many digits as the condition number has.
class Estimate {
 public:
  // Starts with the target's mean. `samples` must outlive it.
  explicit Estimate(const Samples& samples);

  // [rows, terms]. The column of an exact repeat is 0.
  engine::Tensor whitened_features() const;
  // [rows, 1], in units of `target_spread`.
  engine::Tensor residuals() const;
  // Adds the weights that descent has fitted to the residuals.
  void correct(std::span<const double> weights);

  // In the data's units, with `weights` added if there are any. NaN for an exact repeat.
  std::vector<double> coefficients(std::span<const double> weights = {}) const;
  // The same for standardized terms and a standardized target.
  std::vector<double> standardized(std::vector<double> coefficients) const;
  // The standard errors, given that of the residuals in units of `target_spread`.
  std::vector<double> standard_errors(double sigma) const;
  // For a row of `Design::encode`. The leverage is the variance of the prediction over that of the residuals.
  double predict(std::span<const double> row) const;
  double leverage(std::span<const double> row) const;

  const std::vector<Repeat>& repeats() const { return repeats_; }
  size_t rank() const { return rank_; }
  // The target's root mean square about its mean, or about 0 without an intercept.
  double target_spread() const { return spread_ / target_scale_; }
  // The target's own rounding error, in units of that.
  double target_resolution() const { return 0x1p-53 / spread_; }

 private:
  void orthogonalize(const std::vector<std::vector<Wide>>& gram);
  void whiten(std::span<const double> row, std::span<Wide> scratch, double* out) const;
  Wide evaluate(std::span<const double> row) const;
  std::vector<Wide> corrected(std::span<const double> weights) const;

  const Samples& samples_;
  size_t rows_, terms_, rank_ = 0;
  // Powers of two that bring each term and the target below 1, exactly. The members below are in those units.
  std::vector<double> scales_;
  double target_scale_ = 1, spread_ = 1;
  std::vector<double> term_spreads_;
  // Whitened feature j is the sum over k <= j of term k times basis_[k][j], times gains_[j].
  std::vector<std::vector<Wide>> basis_;
  std::vector<double> gains_;
  std::vector<Wide> coefficients_;
  std::vector<Repeat> repeats_;
};
