// The statistics of a least-squares fit, and their text.
#include "examples/regression_report.h"

#include <engine/csv.h>

#include <cmath>
#include <iostream>
#include <unsupported/Eigen/SpecialFunctions>

#include "engine/codecs/csv/reader.h"
#include "engine/core/fail.h"

using engine::Tensor;
using engine::internal::fail;
using engine::internal::text;
using engine::internal::csv::in_quotes;

namespace {

// The chance of a larger F. That of a larger |t| is the case of 1 degree of freedom above, with F = t².
double p_value(double f, double above, double below) {
  return std::isnan(f) ? NAN : Eigen::numext::betainc(below / 2, above / 2, below / (below + above * f));
}

double critical_t(double freedom) {
  double low = 1, high = 13;  // It is 12.7 for 1 degree of freedom, and falls to 1.96.
  for (int i = 0; i < 60; ++i) {
    const double middle = (low + high) / 2;
    (p_value(middle * middle, 1, freedom) > 0.05 ? low : high) = middle;
  }
  return low;
}

// Adding 0 turns -0 into 0.
std::string cell(double number) { return std::isnan(number) ? "NA" : text("{:.15g}", number + 0.0); }

}  // namespace

std::string describe_repeats(const Design& design, const Estimate& estimate) {
  const std::vector<std::string> terms = design.terms();
  std::string lines;
  for (const Repeat& repeat : estimate.repeats()) {
    std::vector<std::string> others;
    for (const size_t term : repeat.of) others.push_back(terms[term]);
    lines +=
        text("Warning: {} {}repeats {}{}, so {}.\n", in_quotes(terms[repeat.term]), repeat.is_exact ? "" : "nearly ",
             others.size() > 1 ? "a combination of " : "", others.empty() ? "the intercept" : in_quotes(others),
             repeat.is_exact ? "it is left out and its coefficient is NA" : "their effects are hard to tell apart");
  }
  return lines;
}

Report::Report(const Design& design, const Estimate& estimate, const Tensor& residuals)
    : design_(design), estimate_(estimate), rows_(double(design.rows())), freedom_(rows_ - double(estimate.rank())) {
  for (const double residual : residuals.values<double>()) unexplained_ += residual * residual / rows_;
  sigma_ = freedom_ > 0 ? std::sqrt(unexplained_ * rows_ / freedom_) : NAN;
  critical_t_ = freedom_ > 0 ? critical_t(freedom_) : NAN;
}

Tensor Report::coefficients(bool with_statistics) const {
  std::vector<std::string> cells = {"term", "coefficient"};
  if (with_statistics) cells.insert(cells.end(), {"std_error", "t", "p_value", "ci_low", "ci_high"});
  const int64_t width = std::ssize(cells);
  const std::vector<std::string> terms = design_.terms();
  const std::vector<double> values = estimate_.coefficients(), errors = estimate_.standard_errors(sigma_);
  for (size_t k = 0; k < terms.size(); ++k) {
    const double value = values[k], t = value / errors[k], margin = critical_t_ * errors[k];
    if (std::isinf(value))
      fail("the coefficient of {} is too large for float64; use another unit", in_quotes(terms[k]));
    cells.insert(cells.end(), {terms[k], cell(value)});
    if (!with_statistics) continue;
    for (const double number : {errors[k], t, p_value(t * t, 1, freedom_), value - margin, value + margin}) {
      cells.push_back(cell(number));
    }
  }
  return Tensor(cells, {std::ssize(terms) + 1, width});
}

std::string Report::coefficients_csv(bool with_statistics) const {
  const Tensor table = coefficients(with_statistics);
  const int64_t width = table.shape()[1];
  std::string csv;
  for (int64_t i = 0; const std::string& entry : table.values<std::string>()) {
    csv += i % width == 0 ? engine::data::csv_cell(entry) : entry;
    csv += ++i % width == 0 ? '\n' : ',';
  }
  return csv;
}

std::string Report::predictions_csv(const Design& rows, bool with_intervals) const {
  std::string csv = with_intervals ? "prediction,pi_low,pi_high\n" : "prediction\n";
  std::vector<double> row(rows.terms().size());
  size_t gaps = 0;
  for (size_t i = 0; i < rows.rows(); ++i) {
    const bool is_complete = rows.encode(i, row);
    const double prediction = is_complete ? estimate_.predict(row) : NAN;
    if (is_complete && !std::isfinite(prediction)) fail("the prediction for row {} is too large for float64", i + 1);
    gaps += !is_complete;
    csv += cell(prediction);
    if (with_intervals) {
      const double margin = critical_t_ * sigma_ * estimate_.target_spread() * std::sqrt(1 + estimate_.leverage(row));
      csv += "," + cell(prediction - margin) + "," + cell(prediction + margin);
    }
    csv += '\n';
  }
  if (gaps > 0) std::cerr << text("The prediction is NA for {} row{} with a gap.\n", gaps, gaps == 1 ? "" : "s");
  return csv;
}

std::string Report::summary(bool with_statistics) const {
  std::string lines = text("R² = {:.6g} on {} rows\n", 1 - unexplained_, design_.rows());
  if (!with_statistics) return lines;
  if (freedom_ == 0) return lines + "There are as many coefficients as rows, so their errors are unknown.\n";
  const double slopes = double(estimate_.rank() - design_.has_intercept);
  const double f = slopes > 0 ? std::max(1 - unexplained_, 0.0) / slopes / (unexplained_ / freedom_) : NAN;
  lines += text("Adjusted R² = {:.6g}\n", 1 - unexplained_ * (rows_ - design_.has_intercept) / freedom_);
  lines +=
      text("Residual standard error = {:.6g} on {} degrees of freedom\n", sigma_ * estimate_.target_spread(), freedom_);
  lines += text("F = {:.6g} on {} and {} degrees of freedom, p = {:.4g}\n", f, slopes, freedom_,
                p_value(f, slopes, freedom_));
  const bool is_exact = sigma_ < 10 * estimate_.target_resolution();
  return is_exact ? lines + "Warning: the fit is exact, so t and p measure only rounding.\n" : lines;
}
