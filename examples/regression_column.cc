// Reads cells as numbers and as levels.
#include "examples/regression_column.h"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <memory>

#include "engine/core/fail.h"

namespace csv = engine::internal::csv;
using csv::in_quotes;
using engine::internal::fail;
using engine::internal::text;

namespace {

// Text in one of Unicode's normal forms, or as it is if it is not UTF-8.
std::string normalized(const std::string& cell, uint8_t* (*form)(const uint8_t*)) {
  const std::unique_ptr<uint8_t, void (*)(void*)> result(form(reinterpret_cast<const uint8_t*>(cell.c_str())),
                                                         std::free);
  return result ? reinterpret_cast<const char*>(result.get()) : cell;
}

// What people write for no value, but which may also be a level.
bool is_placeholder(std::string_view cell) {
  constexpr std::string_view kMarks[] = {".", "..",   "...",  "-",    "--",   "---",  "–",
                                         "—", "null", "Null", "NULL", "None", "none", "missing"};
  return std::ranges::find(kMarks, cell) != std::end(kMarks);
}

// A number with a currency sign or a percent sign, or in an accountant's brackets.
bool is_amount(std::string_view cell) {
  std::string bare;
  while (!cell.empty()) {
    int32_t code = -1;
    const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(cell.data()), std::ssize(cell), &code);
    if (size < 0) return false;
    const utf8proc_category_t category = utf8proc_category(code);
    const bool is_sign = category == UTF8PROC_CATEGORY_SC || code == '%' || code == '(' || code == ')';
    if (!is_sign && category != UTF8PROC_CATEGORY_ZS) bare += cell.substr(0, size);
    cell.remove_prefix(size);
  }
  return csv::is_number(bare);
}

}  // namespace

std::string case_folded(const std::string& cell) { return normalized(cell, utf8proc_NFKC_Casefold); }

bool is_truth(const std::string& cell) {
  const std::string folded = case_folded(cell);
  return folded == "false" || folded == "true";
}

std::string level_key(const std::string& cell, bool is_logical) {
  const size_t mark = cell.find_last_not_of('0');
  const bool is_whole = mark != cell.npos && (cell[mark] == '.' || cell[mark] == ',') && csv::is_number(cell);
  if (is_whole && cell.size() - mark != 4) return cell.substr(0, mark);  // "1,000" may be a thousand.
  return normalized(cell, is_logical ? utf8proc_NFKC_Casefold : utf8proc_NFC);
}

void Column::read(csv::Reader& reader) {
  const csv::Cell& cell = reader.row()[index_];
  const std::optional<double> number = reader.try_number(index_);
  const bool is_gap = !number && csv::is_gap(cell.text);
  values_.push_back(number.value_or(NAN));
  if (is_gap) return gaps_.push_back(values_.size() - 1);
  const bool is_stray = !number && is_placeholder(cell.text), is_word = !number && !is_stray && !is_amount(cell.text);
  strays_ += is_stray;
  if (!number && fault_.empty()) {
    fault_ = reader.complaint(index_);
    is_fault_text_ = !csv::is_number(cell.text);
  }
  if (is_word && ++words_ == 1) first_word_ = text("{} on line {}", in_quotes(unescaped(cell)), cell.line);
  if (codes_of_.size() > kMostLevels) return;
  const auto [entry, is_new] = codes_of_.try_emplace(unescaped(cell), uint16_t(codes_of_.size()));
  different_words_ += is_new && is_word;
  different_numbers_ += is_new && !is_word && !is_stray;
  codes_.resize(values_.size());
  codes_.back() = entry->second;
}

bool Column::is_logical() const {
  return words_ > 0 && std::ranges::all_of(codes_of_, [](const auto& one) { return is_truth(one.first); });
}

bool Column::is_nearly_all_different() const {
  const size_t levels = codes_of_.size();
  if (is_numeric() && (different_words_ < 4 || 6 * words_ < filled())) return false;
  if (levels > kMostLevels) return true;
  return !is_declared_categorical_ && levels > 2 && (levels > 10 ? 2 * levels > filled() : 5 * levels > 4 * filled());
}

std::string Column::describe() const {
  const std::string count = text("{}{}", codes_of_.size() > kMostLevels ? "over " : "",  //
                                 std::min(codes_of_.size(), kMostLevels));
  return text("{} ({} values in {} cells{}{})", in_quotes(name_), count, filled(), words_ > 0 ? ", such as " : "",
              first_word_);
}

void Column::require_numbers(std::string_view remedy) const {
  if (!fault_.empty()) fail("{}{}", fault_, is_fault_text_ ? remedy : "");
}

Feature Column::take(const std::vector<bool>& is_kept) {
  Feature feature{name_};
  if (!is_numeric()) number_levels(is_kept, feature.levels);
  size_t count = 0;
  for (size_t row = 0; row < values_.size(); ++row) {
    if (is_kept[row]) values_[count++] = values_[row];
  }
  values_.resize(count);
  feature.values = std::move(values_);
  return feature;
}

void Column::number_levels(const std::vector<bool>& is_kept, std::vector<std::string>& levels) {
  std::vector<bool> is_used(codes_of_.size());
  for (size_t row = 0; row < codes_.size(); ++row) is_used[codes_[row]] = is_used[codes_[row]] || is_kept[row];
  // A level is named as the file first spells it.
  const bool logical = is_logical();
  std::map<std::string, std::map<uint16_t, std::string>> spellings;
  for (const auto& [cell, code] : codes_of_) {
    if (is_used[code]) spellings[level_key(cell, logical)][code] = cell;
  }
  std::vector<double> level_of(codes_of_.size());
  for (const auto& [key, same] : spellings) {
    for (const auto& [code, cell] : same) level_of[code] = double(levels.size());
    levels.push_back(same.begin()->second);
  }
  for (size_t row = 0; row < codes_.size(); ++row) values_[row] = level_of[codes_[row]];
}
