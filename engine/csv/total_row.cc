// Recognizing the row of totals at the foot of a spreadsheet, which would pass for data when labels are not read.
#include "engine/csv/total_row.h"

#include <algorithm>
#include <cmath>

#include "engine/core/fail.h"

namespace engine::internal::csv {

bool is_total_label(std::string_view text) {
  // Prefixes, so that they cover "Totals", "Totale", "Summe" and "Suma" too.
  constexpr std::string_view kLabels[] = {"total", "grand total", "sum", "somme", "gesamt", "average", "avg", "mean"};
  const auto lower_case = [](char c) { return c >= 'A' && c <= 'Z' ? char(c - 'A' + 'a') : c; };
  return std::ranges::any_of(kLabels, [&](std::string_view label) {
    return std::ranges::equal(text.substr(0, label.size()), label, {}, lower_case);
  });
}

void RunningTotal::add(double value) {
  is_constant_ = is_constant_ && (count_ == 0 || value == last_);
  last_ = value;
  sum_ += value;
  ++count_;
}

bool RunningTotal::is_summed_up_by(double value) const {
  const auto is_near = [&](double total) { return std::abs(value - total) < 1e-3 * std::abs(total); };
  // In a constant column every value is the mean.
  return count_ >= 2 && (is_near(sum_) || (!(is_constant_ && value == last_) && is_near(sum_ / double(count_))));
}

bool ends_in_total(std::span<const double> values) {
  RunningTotal total;
  for (size_t i = 0; i + 1 < values.size(); ++i) total.add(values[i]);
  return !values.empty() && total.is_summed_up_by(values.back());
}

void refuse_total_row(std::string_view location) {
  fail("{}: the last row sums up the others; delete it, or change its label if it is data", location);
}

}  // namespace engine::internal::csv
