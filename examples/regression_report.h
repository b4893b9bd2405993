// What linear_regression prints about a fit.
#pragma once

#include <engine/tensor.h>

#include <string>

#include "examples/regression_estimate.h"

// Lines that name the terms that repeat others.
std::string describe_repeats(const Design& design, const Estimate& estimate);

class Report {
 public:
  // `residuals` are those of the estimate, which has converged. The other two must outlive the report.
  Report(const Design& design, const Estimate& estimate, const engine::Tensor& residuals);

  // Strings: a header, and a row for each term.
  engine::Tensor coefficients(bool with_statistics) const;
  // The same, as CSV.
  std::string coefficients_csv(bool with_statistics) const;
  // A row of CSV for each of `rows`. Tells standard error how many have a gap.
  std::string predictions_csv(const Design& rows, bool with_intervals) const;
  // R², and what else R's summary of a fit ends with.
  std::string summary(bool with_statistics) const;

 private:
  const Design& design_;
  const Estimate& estimate_;
  double rows_, freedom_;   // The residuals' degrees of freedom.
  double unexplained_ = 0;  // 1 - R².
  double sigma_ = 0;        // The residuals' standard error, in units of the target's spread.
  double critical_t_ = 0;   // For 95%.
};
