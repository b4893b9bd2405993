// Chooses the columns of a table, and leaves out the rows with gaps.
#include "examples/regression_input.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <iostream>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "engine/codecs/csv/reader.h"
#include "engine/core/fail.h"
#include "engine/core/names.h"
#include "examples/regression_column.h"

namespace csv = engine::internal::csv;
using csv::in_quotes;
using engine::internal::fail;
using engine::internal::printable;
using engine::internal::text;

namespace {

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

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
  const auto add = [&](const std::string& name) {
    columns.emplace_back(name, header.find(name), contains(flags.categorical, name));
  };
  for (const std::string& name : names) {
    add(name);
    if (std::ranges::count(names, name) > 1)
      fail("{}: the feature is listed twice", header.location(header.find(name)));
  }
  add(target);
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
    std::string letters = case_folded(level);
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
