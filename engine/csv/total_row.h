// Recognizing the row of totals at the foot of a spreadsheet, which would pass for data when labels are not read.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace engine::internal::csv {

// Whether a row's first cell is a word such as "Total" or "Average". That alone could be the name of a firm.
bool is_total_label(std::string_view text);

// What is remembered of a column's values as they pass.
class RunningTotal {
 public:
  void add(double value);
  // Whether `value` is the sum or the mean of those so far, give or take a spreadsheet's rounding.
  bool is_summed_up_by(double value) const;

 private:
  int64_t count_ = 0;
  double sum_ = 0, last_ = 0;
  bool is_constant_ = true;
};

// Whether the last value sums up the others.
bool ends_in_total(std::span<const double> values);

// `location` is that of the row's label.
[[noreturn]] void refuse_total_row(std::string_view location);

}  // namespace engine::internal::csv
