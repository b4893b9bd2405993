// Recognizing the row of totals at the foot of a spreadsheet, which would pass for data when labels are not read.
#include "engine/csv/total_row.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace engine::internal::csv {

bool is_total_label(std::string_view text) {
  // Prefixes, so that they cover "Totals", "Totale", "Summe" and "Suma" too.
  constexpr std::string_view kLabels[] = {"total", "grand total", "sum", "somme", "gesamt", "average", "avg", "mean"};
  const auto lower_case = [](char c) { return c >= 'A' && c <= 'Z' ? char(c - 'A' + 'a') : c; };
  return std::ranges::any_of(kLabels, [&](std::string_view label) {
    return std::ranges::equal(text.substr(0, label.size()), label, {}, lower_case);
  });
}

bool ends_in_total(std::span<const double> values) {
  if (values.size() < 3) return false;
  const double sum = std::accumulate(values.begin(), values.end() - 1, 0.0), last = values.back();
  const auto is_near = [&](double value) { return std::abs(last - value) < 1e-3 * std::abs(value); };
  // In a constant column every value is the mean.
  const bool is_constant = std::ranges::count(values, last) == std::ssize(values);
  return is_near(sum) || (!is_constant && is_near(sum / double(values.size() - 1)));
}

}  // namespace engine::internal::csv
