// Recognizing rows of totals and averages. A label alone could be a firm or a rating, so the numbers must agree too.
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <utility>

#include "engine/codecs/csv/reader.h"

namespace engine::internal::csv {
namespace {

constexpr std::string_view kSums =
    " total totals totale totales totaux totaal totalt subtotal sum sums summe suma summa somma somme soma gesamt"
    " gesamtsumme gesamtergebnis insgesamt razem итого всего 合計 合计 总计 all overall ";
constexpr std::string_view kMeans =
    " average averages avg mean means mittelwert durchschnitt moyenne promedio média gemiddelde среднее 平均 overall ";
constexpr std::string_view kOtherStatistics = " median min minimum max maximum count sd std stdev variance ";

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

}  // namespace

struct Totals::Label {
  std::string word;  // The one that names a statistic. Empty for most rows.
  size_t column = 0;
  bool is_sum = false, is_mean = false;
  bool is_alone = false;  // "Total:" and "Grand total", but not "Total sales" or "Total Recall".
};

Totals::Label Totals::label_of(const Row& row) {
  constexpr size_t kLongestLabel = 40;
  const auto cell = std::ranges::find_if(row, [](const Cell& c) {
    return std::ranges::any_of(c.text, [](uint8_t byte) { return byte >= 'A'; }) && !is_number(c.text);
  });
  if (cell == row.end() || cell->text.size() > kLongestLabel) return {};
  const std::vector<std::string> words = words_of(cell->text);
  for (const std::string& word : words) {
    const bool is_sum = kSums.find(word) != word.npos, is_mean = kMeans.find(word) != word.npos;
    if (!is_sum && !is_mean && kOtherStatistics.find(word) == word.npos) continue;
    return {word, size_t(cell - row.begin()), is_sum, is_mean, words.size() == (words[0] == " grand " ? 2u : 1u)};
  }
  return {};
}

// Without a label, only sums count, and every column must have one.
bool Totals::sums_up(const Row& row, const Label& label) const {
  int compared = 0, matched = 0;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const Column& column = columns_[i];
    const std::string_view text = row[i].text;
    if (column.all.count < 2 || !is_number(text)) continue;
    const auto matches = [&](char mark) {
      const double value = parse_number(text, mark).value_or(NAN);
      const size_t decimals = text.size() - std::min(text.find(mark), text.size() - 1) - 1;
      const double rounding = 0.5001 * std::pow(10.0, -double(decimals));
      const auto is_near = [&](double to, double by) { return std::abs(value - to) < by; };
      // In a series that doubles, each value can be the sum of those before it.
      if (label.word.empty())
        return value > column.most && value != 2 * column.most && is_near(column.all.total, 1e-9 * value);
      if (label.word == " median ") return label.is_alone && value > column.least && value < column.most;
      return std::ranges::any_of(std::array{column.unlabelled, column.all, column.section}, [&](const Sum& sum) {
        if (sum.count < 2) return false;
        // The roundings of the cells above add up too. In a constant column, every value is the mean.
        const double sum_slack = rounding * (decimals > 0 ? 1 + std::sqrt(sum.count) : 1) + 1e-3 * std::abs(sum.total);
        const double mean = sum.total / sum.count, scale = std::min(std::abs(mean), column.most - column.least);
        return (label.is_sum && sum.total != 0 && is_near(sum.total, sum_slack)) ||
               (label.is_sum && is_near(mean, 1e-3 * scale)) ||
               (label.is_mean && column.least < column.most && is_near(mean, rounding + 1e-2 * scale));
      });
    };
    ++compared;
    matched += matches('.') || matches(',');
  }
  // A few small numbers add up by chance, unless the label's cell was left empty too.
  if (label.word.empty()) return rows_ > (row[0].text.empty() ? 3 : 6) && matched >= 2 && matched == compared;
  return matched > 0 && (label.is_alone || 2 * matched >= compared);
}

std::optional<size_t> Totals::begin_row(const Row& row, std::optional<std::string_view> rest, char delimiter) {
  for (size_t i = 0; is_labelled_ && i < columns_.size(); ++i) columns_[i].section = {};
  const Label label = label_of(row);
  is_labelled_ = !label.word.empty();
  if (++rows_ == 1 && label.is_sum && label.is_alone) {
    for (const Cell& cell : row) first_row_.emplace_back(cell.text);
  }
  if (!is_labelled_) return rest == "" && sums_up(row, label) ? std::optional<size_t>(0) : std::nullopt;

  const bool is_new = !data_labels_.contains(label.word);
  bool is_summary = (is_new || label.is_sum) && sums_up(row, label);
  if (!is_summary) data_labels_.insert(label.word);
  if (!rest) return std::nullopt;
  // Only more statistics, and notes, may follow.
  constexpr int64_t kLongestFoot = 30;
  Row below;
  for (Position at; split_row(*rest, true, delimiter, at, below) == Split::row;) {
    const Label next = label_of(below);
    const bool is_data = next.word.empty() && std::ranges::any_of(below, is_number, &Cell::text);
    if (is_data || at.line > kLongestFoot) return std::nullopt;
    // "Min" and then "Max" are no coincidence, whatever their numbers.
    is_summary = is_summary || (rows_ > 2 && is_new && label.is_alone && next.is_alone && next.word != label.word &&
                                !data_labels_.contains(next.word));
  }
  return is_summary ? std::optional(label.column) : std::nullopt;
}

void Totals::add(size_t index, double value) {
  Column& column = columns_[index];
  if (std::exchange(column.last_row, rows_) == rows_) return;
  const auto add_to = [&](Sum& sum) { sum = {sum.total + value, sum.count + 1}; };
  add_to(column.all);
  if (is_labelled_) return;
  add_to(column.unlabelled);
  add_to(column.section);
  column.least = std::min(column.least, value);
  column.most = std::max(column.most, value);
}

std::optional<size_t> Totals::check_first_row() const {
  Row row;
  for (const std::string& text : first_row_) row.push_back({text});
  // Only the other rows count: beside one small number, a large one is close to the sum of both.
  Totals others = *this;
  for (Column& column : others.columns_) column.all = column.section = column.unlabelled;
  const Label label = label_of(row);
  return !row.empty() && others.sums_up(row, label) ? std::optional(label.column) : std::nullopt;
}

}  // namespace engine::internal::csv
