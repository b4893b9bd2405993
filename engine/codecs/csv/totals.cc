// Recognizing rows of totals and averages. A label alone could be a firm or a rating, so the numbers must agree too.
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <utility>

#include "engine/codecs/csv/reader.h"
#include "engine/core/fail.h"

namespace engine::internal::csv {
namespace {

constexpr std::string_view kSums =
    " total totals totale totales totaux totaal totalt subtotal sum sums summe suma summa somma somme soma gesamt"
    " gesamtsumme gesamtergebnis insgesamt razem итого всего 合計 合计 总计 all overall ";
constexpr std::string_view kMeans =
    " average averages avg mean means mittelwert durchschnitt moyenne promedio média gemiddelde среднее 平均 overall ";
// What else stands at the foot of a table.
constexpr std::string_view kOthers =
    " median min minimum max maximum count sd std stdev stddev deviation variance source sources note notes ";
// The values of a column that are kept for its median.
constexpr size_t kKeptValues = 1000;

// The runs of letters, in lower case, each between spaces.
std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words;
  bool in_word = false;
  while (!text.empty()) {
    int32_t code = -1;
    const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
    text.remove_prefix(size < 0 ? 1 : size);
    const utf8proc_category_t category = utf8proc_category(code);
    const bool is_letter = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
    if (is_letter && !in_word) words.emplace_back("  ");
    in_word = is_letter;
    if (!is_letter) continue;
    uint8_t bytes[4];
    words.back().insert(words.back().end() - 1, bytes, bytes + utf8proc_encode_char(utf8proc_tolower(code), bytes));
  }
  return words;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.empty() ? NAN : (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// Half of the last digit that counts. Zeros that end a whole number may be rounding, after its first two digits.
double rounding_of(std::string_view cell, char mark, double value) {
  const size_t decimals = cell.size() - std::min(cell.find(mark), cell.size() - 1) - 1;
  double unit = std::pow(10.0, -double(decimals));
  while (decimals == 0 && std::abs(value) >= 100 * unit && std::fmod(value, 10 * unit) == 0) unit *= 10;
  return 0.5001 * unit;
}

}  // namespace

struct Totals::Label {
  std::string word;  // The one that names a statistic. Empty for most rows.
  size_t column = 0;
  bool is_sum = false, is_mean = false;
  bool is_alone = false;  // "Total:" and "Grand total", but not "Total sales" or "Total Recall".

  std::string key() const { return text("{}{}{}", column, word, is_alone); }
};

// Of several labels in a row, the first that no row of data has had.
Totals::Label Totals::label_of(const Row& row) const {
  constexpr size_t kLongestLabel = 40;
  Label label;
  for (size_t i = 0; i < row.size(); ++i) {
    const std::string_view cell = row[i].text;
    if (cell.size() > kLongestLabel || std::ranges::none_of(cell, [](uint8_t byte) { return byte >= 'A'; })) continue;
    const std::vector<std::string> words = words_of(cell);
    for (const std::string& word : words) {
      const bool is_sum = kSums.find(word) != word.npos, is_mean = kMeans.find(word) != word.npos;
      if (!is_sum && !is_mean && kOthers.find(word) == word.npos) continue;
      Label found{word, i, is_sum, is_mean, words.size() == (words[0] == " grand " ? 2u : 1u)};
      if (!data_labels_.contains(found.key())) return found;
      if (!label.is_sum) label = found;
      break;
    }
  }
  return label;
}

// Without a label, or with one that other rows have too, only sums count, and every column must have one.
Totals::Match Totals::match(const Row& row, const Label& label, bool recurs) const {
  if (recurs && !label.is_sum) return Match::none;
  int compared = 0, matched = 0;
  // A column of a few whole numbers often holds its own rounded mean by chance; a fine one does not.
  bool has_fine = false, matched_fine = false, has_large_sum = false;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const Column& column = columns_[i];
    const std::string_view cell = row[i].text;
    if (column.all.count < 2 || !is_number(cell)) continue;
    const double range = column.most - column.least;
    // In a constant column, every value is the mean.
    if (!label.word.empty() && range == 0 && parse_number(cell, '.') == column.most) continue;
    const auto matches = [&](char mark) {
      const double value = parse_number(cell, mark).value_or(NAN), rounding = rounding_of(cell, mark, value);
      const auto is_near = [&](double to, double by) { return std::abs(value - to) < by; };
      // In a series that doubles, each value can be the sum of those before it.
      if (label.word.empty())
        return value > column.most && value != 2 * column.most && is_near(column.all.total, 1e-9 * value);
      if (label.word.starts_with(" min")) return is_near(column.least, rounding);
      if (label.word.starts_with(" max")) return is_near(column.most, rounding);
      if (label.word == " count ") return value == column.all.count || value == column.unlabelled.count;
      if (label.word == " median ") {
        // A label that no other of so many rows has is evidence in itself.
        if (column.first_values.size() == kKeptValues) return value >= column.least && value <= column.most;
        return is_near(median(column.first_values), rounding);
      }
      return std::ranges::any_of(std::array{column.unlabelled, column.all, column.section}, [&](const Sum& sum) {
        if (sum.count < 2) return false;
        if (recurs) return is_near(sum.total, 1e-9 * std::abs(value));
        // The roundings of the cells above add up too.
        const double sum_slack =
            rounding * (rounding < 0.5 ? 1 + std::sqrt(sum.count) : 1) + 1e-3 * std::abs(sum.total);
        const double mean = sum.total / sum.count, scale = std::min(std::abs(mean), range);
        const bool is_sum = label.is_sum && sum.total != 0 && is_near(sum.total, sum_slack);
        has_large_sum = has_large_sum || (is_sum && sum.count > 2 && value > 1.5 * column.most && column.most > 0);
        return is_sum || (label.is_sum && is_near(mean, 1e-3 * scale)) ||
               (label.is_mean && range > 0 && is_near(mean, rounding + 1e-2 * scale));
      });
    };
    const bool is_match = matches('.') || matches(',');
    const bool is_fine = range > 10 || cell.find_first_of(".,") != cell.npos;
    ++compared;
    matched += is_match;
    has_fine = has_fine || is_fine;
    matched_fine = matched_fine || (is_fine && is_match);
  }
  const bool all = matched > 0 && matched == compared;
  // A few small numbers add up by chance, unless the label's cell was left empty too.
  if (label.word.empty())
    return all && matched >= 2 && rows_ > (row[0].text.empty() ? 3 : 6) ? Match::likely : Match::none;
  if (recurs || !label.is_alone) return all ? Match::likely : Match::none;
  if (all && matched >= 2 && matched_fine && rows_ > 4) return Match::certain;
  // A row of totals may also hold rates and years, but no row of data is far above the others and their sum by chance.
  return has_large_sum || (2 * matched > compared && matched_fine == has_fine) ? Match::likely : Match::none;
}

std::optional<size_t> Totals::begin_row(const Row& row, std::optional<std::string_view> rest, char delimiter) {
  for (size_t i = 0; is_labelled_ && i < columns_.size(); ++i) columns_[i].section = {};
  const Label label = label_of(row);
  has_new_label_ = !label.word.empty() && !data_labels_.contains(label.key());
  is_labelled_ = has_new_label_ || label.is_sum;
  if (++rows_ == 1 && label.is_sum && label.is_alone) {
    for (const Cell& cell : row) first_row_.emplace_back(cell.text);
  }
  if (label.word.empty()) {
    return rest == "" && match(row, label, false) != Match::none ? std::optional<size_t>(0) : std::nullopt;
  }

  const Match found = match(row, label, !has_new_label_);
  // Subtotals recur too, but are no data.
  if (found == Match::none || !label.is_sum) ++data_labels_[label.key()];
  if (found == Match::none || !rest) return std::nullopt;
  // Only more statistics, and notes, may follow. "Max" may be a person, so it needs one of them.
  constexpr int64_t kLongestFoot = 30;
  const bool stands_alone = label.is_sum || label.is_mean || label.word == " median ";
  bool is_summary = stands_alone;
  Row below;
  for (Position at; split_row(*rest, true, delimiter, at, below) == Split::row;) {
    const Label next = label_of(below);
    const bool is_data = next.word.empty() && std::ranges::any_of(below, is_number, &Cell::text);
    if ((is_data && !(stands_alone && found == Match::certain)) || at.line > kLongestFoot) return std::nullopt;
    if (next.key() == label.key() && match(row, label, true) == Match::none) return std::nullopt;
    is_summary = is_summary || !next.word.empty();
  }
  return is_summary ? std::optional(label.column) : std::nullopt;
}

void Totals::add(size_t index, double value) {
  Column& column = columns_[index];
  if (std::exchange(column.last_row, rows_) == rows_) return;
  const auto add_to = [&](Sum& sum) { sum = {sum.total + value, sum.count + 1}; };
  add_to(column.all);
  if (!is_labelled_) {
    add_to(column.unlabelled);
    add_to(column.section);
  }
  if (has_new_label_) return;
  if (column.first_values.size() < kKeptValues) column.first_values.push_back(value);
  column.least = std::min(column.least, value);
  column.most = std::max(column.most, value);
}

std::optional<size_t> Totals::check_first_row() const {
  if (first_row_.empty()) return std::nullopt;
  Row row;
  for (const std::string& cell : first_row_) row.push_back({cell});
  // Only the other rows count: beside one small number, a large one is close to the sum of both.
  Totals others = *this;
  for (Column& column : others.columns_) column.all = column.section = column.unlabelled;
  const Label label = Totals().label_of(row);
  const bool recurs = others.data_labels_[label.key()] > 1;
  return others.match(row, label, recurs) != Match::none ? std::optional(label.column) : std::nullopt;
}

}  // namespace engine::internal::csv
