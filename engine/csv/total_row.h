// Recognizing the row of totals at the foot of a spreadsheet, which would pass for data when labels are not read.
#pragma once

#include <span>
#include <string_view>

namespace engine::internal::csv {

// Whether a row's first cell is a word such as "Total" or "Average". That alone could be the name of a firm.
bool is_total_label(std::string_view text);

// Whether the last value is the sum or the mean of the others, give or take a spreadsheet's rounding.
bool ends_in_total(std::span<const double> values);

}  // namespace engine::internal::csv
