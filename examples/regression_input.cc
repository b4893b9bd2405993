// Chooses the columns of a table, tells numbers from categories, and leaves out the rows with gaps.
#include "examples/regression_input.h"

#include <utf8proc.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <map>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "engine/codecs/csv/reader.h"
#include "engine/core/fail.h"
#include "engine/core/names.h"

namespace csv = engine::internal::csv;
using csv::in_quotes;
using engine::internal::fail;
using engine::internal::printable;
using engine::internal::text;

namespace {

// Each level is a column of the design, and the work grows with the cube of their number.
constexpr size_t kMostLevels = 1000;

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

// Text in one of Unicode's normal forms, or as it is if it is not UTF-8.
std::string normalized(const std::string& cell, uint8_t* (*form)(const uint8_t*)) {
  const std::unique_ptr<uint8_t, void (*)(void*)> result(form(reinterpret_cast<const uint8_t*>(cell.c_str())),
                                                         std::free);
  return result ? reinterpret_cast<const char*>(result.get()) : cell;
}

bool is_truth(const std::string& cell) {
  const std::string folded = normalized(cell, utf8proc_NFKC_Casefold);
  return folded == "false" || folded == "true";
}

// Cells with one key are one level: "TRUE" and "true", "1.0" and "1", or "é" as one character and as two.
std::string level_key(const std::string& cell, bool is_logical) {
  const size_t mark = cell.find_last_not_of('0');
  const bool is_whole = mark != cell.npos && (cell[mark] == '.' || cell[mark] == ',') && csv::is_number(cell);
  if (is_whole && cell.size() - mark != 4) return cell.substr(0, mark);  // "1,000" may be a thousand.
  return normalized(cell, is_logical ? utf8proc_NFKC_Casefold : utf8proc_NFC);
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

// A column's cells, held both as numbers and as levels until its last row shows which they are.
class Column {
 public:
  Column(const csv::Header& header, const std::string& name, const Flags& flags)
      : name_(name), index_(header.find(name)), is_declared_categorical_(contains(flags.categorical, name)) {}

  void read(csv::Reader& reader) {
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

  const std::string& name() const { return name_; }
  const std::vector<size_t>& gaps() const { return gaps_; }

  bool is_logical() const {
    return words_ > 0 && std::ranges::all_of(codes_of_, [](const auto& one) { return is_truth(one.first); });
  }
  // A few stray words do not make text of a column: that would turn a typing slip into a term for each number.
  bool is_numeric() const {
    return !is_declared_categorical_ && (2 * words_ <= filled() - strays_ || different_words_ < different_numbers_);
  }
  // Names and dates, and codes such as ticket numbers, of which a good part have letters.
  bool is_nearly_all_different() const {
    const size_t levels = codes_of_.size();
    if (is_numeric() && (different_words_ < 4 || 6 * words_ < filled())) return false;
    if (levels > kMostLevels) return true;
    return !is_declared_categorical_ && levels > 2 && (levels > 10 ? 2 * levels > filled() : 5 * levels > 4 * filled());
  }
  std::string describe() const {
    const std::string count = text("{}{}", codes_of_.size() > kMostLevels ? "over " : "",  //
                                   std::min(codes_of_.size(), kMostLevels));
    return text("{} ({} values in {} cells{}{})", in_quotes(name_), count, filled(), words_ > 0 ? ", such as " : "",
                first_word_);
  }

  void require_numbers(std::string_view remedy) const {
    if (!fault_.empty()) fail("{}{}", fault_, is_fault_text_ ? remedy : "");
  }

  // Gives up the rows that are kept. Levels that only other rows have get no term.
  Feature take(const std::vector<bool>& is_kept) {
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

 private:
  size_t filled() const { return values_.size() - gaps_.size(); }

  void number_levels(const std::vector<bool>& is_kept, std::vector<std::string>& levels) {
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

  std::string name_;
  size_t index_;
  bool is_declared_categorical_;
  std::vector<double> values_;
  std::vector<size_t> gaps_;  // Rows.
  // Both stop growing when there are too many levels.
  std::unordered_map<std::string, uint16_t> codes_of_;
  std::vector<uint16_t> codes_;
  size_t words_ = 0, different_words_ = 0, different_numbers_ = 0, strays_ = 0;
  bool is_fault_text_ = false;
  std::string first_word_, fault_;
};

Samples built_in_samples(const Flags& flags) {
  const std::vector x = {3.3,   4.4,   5.5,    6.71,  6.93,  4.168, 9.779, 6.182, 7.59,
                         2.167, 7.042, 10.791, 5.313, 7.997, 5.654, 9.27,  3.1};
  const std::vector y = {1.7,   2.76,  2.09,  3.19, 1.694, 1.573, 3.366, 2.596, 2.53,
                         1.221, 2.827, 3.465, 1.65, 2.904, 2.42,  2.94,  1.3};
  return {{!flags.no_intercept, {{.name = "x", .values = x}}}, y};
}

// Splits lists at their commas, save those inside the name of a column.
std::vector<std::string> split_names(const std::vector<std::string>& lists, const csv::Header& header) {
  std::vector<std::string> names;
  for (std::string_view rest : lists) {
    while (!rest.empty()) {
      size_t size = std::min(rest.find(','), rest.size());
      for (const std::string& name : header.names()) {
        if (rest == name || (rest.starts_with(name) && rest[name.size()] == ',')) size = std::max(size, name.size());
      }
      if (size > 0) names.emplace_back(rest.substr(0, size));
      rest.remove_prefix(std::min(size + 1, rest.size()));
    }
  }
  return names;
}

// The features, and then the target.
std::vector<Column> choose_columns(const csv::Header& header, const Flags& flags) {
  for (const auto* listed : {&flags.ignore, &flags.categorical}) {
    for (const std::string& name : *listed) {
      if (!contains(header.names(), name)) header.find(name);  // Fails, listing the names.
    }
  }
  const auto is_ignored = [&](const std::string& name) { return contains(flags.ignore, name); };
  std::vector<std::string> names = header.filled_names();
  std::erase_if(names, is_ignored);
  if (names.empty()) fail("{}: no column is left to fit", printable(flags.data));
  const std::string target = flags.target.empty() ? names.back() : flags.target;
  const std::string place = header.location(header.find(target));
  if (is_ignored(target)) fail("{}: the target cannot be ignored", place);
  if (contains(flags.categorical, target)) fail("{}: the target cannot be categorical", place);
  if (contains(flags.features, target)) {
    fail("{}: the target cannot be a feature too; choose another with --target", place);
  }
  if (!flags.features.empty()) names = flags.features;
  std::erase_if(names, [&](const std::string& name) { return name == target || is_ignored(name); });
  if (names.empty()) fail("{}: this is the only column, and a fit needs a feature too", place);

  std::vector<Column> columns;
  for (const std::string& name : names) {
    columns.emplace_back(header, name, flags);
    if (std::ranges::count(names, name) > 1)
      fail("{}: the feature is listed twice", header.location(header.find(name)));
  }
  columns.emplace_back(header, target, flags);
  return columns;
}

// A list for --ignore that a shell reads as one word.
std::string as_argument(const std::string& list) {
  const auto is_plain = [](uint8_t c) { return std::isalnum(c) || c == '_' || c == ',' || c == '.' || c >= 0x80; };
  if (std::ranges::all_of(list, is_plain)) return printable(list);
  std::string quoted = "'";
  for (const char letter : printable(list)) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

void check_kinds(const std::vector<Column>& columns, const Flags& flags) {
  const Column& target = columns.back();
  const bool is_text_target = !target.is_numeric() && !target.is_logical();
  std::string described, names;
  for (const Column& column : columns) {
    if (!column.is_nearly_all_different() || (&column == &target && !(is_text_target && flags.target.empty())))
      continue;
    described += "\n  " + column.describe();
    names += (names.empty() ? "" : ",") + column.name();
  }
  if (!names.empty()) {
    for (const std::string& name : flags.ignore) names += "," + name;
    fail("{}: these columns have too many different values to be categories:{}\nLeave them out with --ignore {}",
         printable(flags.data), described, as_argument(names));
  }
  if (!target.is_logical()) {
    target.require_numbers(is_text_target ? "; the target must be numbers, or true and false; choose it with --target"
                                          : "; correct it, or write NA for a gap");
  }
  for (const Column& column : columns) {
    if (!column.is_numeric()) continue;
    column.require_numbers("; correct it, write NA for a gap, or name the column in --ignore or --categorical");
  }
}

std::vector<bool> find_complete_rows(const std::vector<Column>& columns, size_t rows) {
  std::vector<bool> is_complete(rows, true);
  std::string counts;
  for (const Column& column : columns) {
    for (const size_t row : column.gaps()) is_complete[row] = false;
    if (column.gaps().empty()) continue;
    counts += text("{}{} in {}", counts.empty() ? "" : ", ", column.gaps().size(), in_quotes(column.name()));
  }
  if (const auto left_out = std::count(is_complete.begin(), is_complete.end(), false)) {
    std::cerr << text("Left out {} row{} with a gap, of {}: {}.\n", left_out, left_out == 1 ? "" : "s", rows, counts);
  }
  return is_complete;
}

void check_determined(const Samples& samples, const std::string& target, const csv::Header& header, const Flags& flags,
                      bool has_gaps) {
  const size_t rows = samples.target.size(), terms = samples.design.terms().size();
  if (rows == 0) fail("{}: every row has a gap; leave out the emptiest columns with --ignore", printable(flags.data));
  if (rows < terms) {
    fail("{}: {} coefficients need as many rows, but there are {}; leave out columns with --ignore",
         printable(flags.data), terms, rows);
  }
  const auto require_varied = [&](const std::string& name, const std::vector<double>& values, const char* remedy) {
    const auto [least, most] = std::ranges::minmax(values);
    // Without an intercept, a constant can stand in for one.
    if (least < most || (flags.no_intercept && least != 0)) return;
    fail("{}: the column is constant{}, so it cannot be part of a fit; {}", header.location(header.find(name)),
         has_gaps ? " in the rows without a gap" : "", remedy);
  };
  for (const Feature& feature : samples.design.features) {
    require_varied(feature.name, feature.values, "leave it out with --ignore");
  }
  require_varied(target, samples.target, "choose another with --target");
}

// "Aa" and "AA" may be two genotypes, so levels that look alike stay apart, but are pointed out.
std::string describe_levels(const Feature& feature) {
  std::string lines = text("{} has {} levels{}.\n", in_quotes(feature.name), feature.levels.size(),
                           feature.has_baseline ? ", and the baseline is " + in_quotes(feature.levels[0]) : "");
  std::map<std::string, std::vector<std::string>> alike;
  for (const std::string& level : feature.levels) {
    std::string letters = normalized(level, utf8proc_NFKC_Casefold);
    std::erase_if(letters, [](char c) { return c == ' ' || c == '.'; });
    if (!csv::is_number(level)) alike[letters].push_back(level);
  }
  for (const auto& [letters, levels] : alike) {
    if (levels.size() == 1) continue;
    lines += text("Warning: {} are separate levels; spell them alike if they are one.\n", in_quotes(levels));
  }
  return lines;
}

double read_level(const csv::Reader& reader, size_t column, const std::vector<std::string>& levels) {
  const csv::Cell& cell = reader.row()[column];
  const std::string level = unescaped(cell);
  auto found = std::ranges::find(levels, level);
  if (found == levels.end()) {
    const auto key = [logical = std::ranges::all_of(levels, is_truth)](auto& one) { return level_key(one, logical); };
    found = std::ranges::find(levels, key(level), key);
  }
  if (found != levels.end()) return double(found - levels.begin());
  fail("{}: no row of the fit has the level {}; its levels are {}", reader.header().location(cell.line, column),
       in_quotes(level), in_quotes(levels));
}

Design load_new_rows(const Flags& flags, const Design& fitted, const csv::Reader* model) {
  Design design{fitted.has_intercept};
  std::vector<std::string> names, missing;
  for (const Feature& feature : fitted.features) {
    design.features.push_back({feature.name, feature.levels, {}, feature.has_baseline});
    names.push_back(feature.name);
  }
  csv::Reader reader(flags.predict, flags.csv, model, names);
  const csv::Header& header = reader.header();
  std::vector<size_t> columns;
  for (const std::string& name : names) {
    contains(header.names(), name) ? columns.push_back(header.find(name)) : missing.push_back(name);
  }
  if (!missing.empty()) {
    fail("{}, line {}: the model needs {}, but the columns are {}", printable(flags.predict), header.line(),
         in_quotes(missing), in_quotes(header.filled_names()));
  }
  // A row of empty cells gets its NA too, so that the predictions line up with the rows.
  while (reader.next(/*keep_empty=*/true)) {
    for (size_t i = 0; i < columns.size(); ++i) {
      Feature& feature = design.features[i];
      if (csv::is_gap(reader.row()[columns[i]].text)) {
        feature.values.push_back(NAN);
      } else {
        feature.values.push_back(feature.levels.empty() ? reader.number(columns[i])
                                                        : read_level(reader, columns[i], feature.levels));
      }
    }
  }
  return design;
}

}  // namespace

std::vector<std::string> Design::terms() const {
  std::vector<std::string> names(has_intercept, "intercept");
  for (const Feature& feature : features) {
    if (feature.levels.empty()) names.push_back(feature.name);
    for (size_t i = feature.has_baseline; i < feature.levels.size(); ++i) {
      names.push_back(feature.name + "=" + feature.levels[i]);
    }
  }
  // A column may itself be named "intercept".
  std::unordered_set<std::string> taken;
  for (std::string& name : names) {
    while (!taken.insert(name).second) name += ".1";
  }
  return names;
}

bool Design::encode(size_t row, std::span<double> out) const {
  auto term = out.begin();
  if (has_intercept) *term++ = 1;
  for (const Feature& feature : features) {
    const double value = feature.values[row];
    if (std::isnan(value)) return false;
    if (feature.levels.empty()) *term++ = value;
    for (size_t i = feature.has_baseline; i < feature.levels.size(); ++i) *term++ = value == double(i);
  }
  return true;
}

Samples load_samples(Flags flags) {
  const auto with_new_rows = [&](Samples samples, const csv::Reader* model) {
    if (!flags.predict.empty()) samples.new_rows = load_new_rows(flags, samples.design, model);
    return samples;
  };
  if (flags.data.empty()) return with_new_rows(built_in_samples(flags), nullptr);
  csv::Reader reader(flags.data, flags.csv);
  for (auto* lists : {&flags.features, &flags.ignore, &flags.categorical})
    *lists = split_names(*lists, reader.header());
  std::vector<Column> columns = choose_columns(reader.header(), flags);
  size_t rows = 0;
  for (; reader.next(/*keep_empty=*/true); ++rows) {
    for (Column& column : columns) column.read(reader);
  }
  if (rows == 0) fail("{}: the table has no rows of data", reader.header().location(0));
  check_kinds(columns, flags);

  const std::vector<bool> is_complete = find_complete_rows(columns, rows);
  Samples samples{{!flags.no_intercept}, columns.back().take(is_complete).values};
  // As in R: without an intercept, the first categorical column has a term for every level.
  bool has_constant = !flags.no_intercept;
  for (Column& column : std::span(columns).first(columns.size() - 1)) {
    Feature& feature = samples.design.features.emplace_back(column.take(is_complete));
    if (!feature.levels.empty()) feature.has_baseline = std::exchange(has_constant, true);
  }
  check_determined(samples, columns.back().name(), reader.header(), flags, samples.target.size() < rows);
  for (const Feature& feature : samples.design.features) {
    if (!feature.levels.empty()) std::cerr << describe_levels(feature);
  }
  return with_new_rows(std::move(samples), &reader);
}
