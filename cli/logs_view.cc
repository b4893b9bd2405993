// Drawing series as rows of a table, and as line charts.
#include "cli/logs_view.h"

#include <algorithm>
#include <array>
#include <map>

#include "engine/core/fail.h"
#include "engine/core/unicode.h"
#include "summary/console.h"
#include "summary/values.h"

namespace engine::cli {
namespace {

using internal::display_width;
using internal::one_line;
using internal::text;

std::string colored(const std::string& words, size_t run, const Terminal& terminal) {
  constexpr int kColors[] = {36, 33, 35, 32, 34, 31};
  return terminal.colors ? text("\x1b[{}m{}\x1b[0m", kColors[run % std::size(kColors)], words) : words;
}

std::string number(double value) { return text("{:.6g}", value); }

Curve::Stretch joined(std::span<const Curve::Stretch> stretches) {
  Curve::Stretch whole;
  for (const Curve::Stretch& stretch : stretches) whole.join(stretch);
  return whole;
}

std::string trend(const Curve& curve) {
  const std::span<const Curve::Stretch> stretches = curve.stretches();
  const size_t bars = std::min<size_t>(stretches.size(), 20);
  std::vector<double> means;
  double low = NAN, high = NAN;
  for (size_t i = 0; i < bars; ++i) {
    const size_t first = i * stretches.size() / bars, end = (i + 1) * stretches.size() / bars;
    const Curve::Stretch bar = joined(stretches.subspan(first, end - first));
    means.push_back(bar.count > 0 ? bar.mean : NAN);
    low = std::fmin(low, means.back()), high = std::fmax(high, means.back());
  }
  return internal::sparkline(means, low, high);
}

std::string describe_last(const LogSeries& series) {
  try {
    internal::ValueView value;
    internal::parse_value(series.last_value, value);
    const std::string line = internal::describe(internal::decode_value(value, series.kind));
    return line.substr(line.find_first_not_of(' '));
  } catch (const Error& error) {
    return "unreadable: " + one_line(error.cause());
  }
}

// Each character is a Braille pattern of 2 by 4 dots. Without colours, several runs get a mark each instead.
class Canvas {
 public:
  static constexpr int kRows = 12;

  Canvas(int columns, Curve::Point least, Curve::Point most)
      : columns_(columns), least_(least), most_(most), cells_(size_t{kRows} * columns) {}

  static char mark(size_t run) {
    constexpr std::string_view kMarks = "*o+x#@%=";
    return kMarks[run % kMarks.size()];
  }

  void line(Curve::Point from, Curve::Point to, size_t run) {
    const double x0 = x_of(from), y0 = y_of(from), x1 = x_of(to), y1 = y_of(to);
    const double dots = std::ceil(std::max({std::abs(x1 - x0), std::abs(y1 - y0), 1.0}));
    for (double i = 0; i <= dots; ++i) {
      constexpr uint8_t kBits[4][2] = {{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}};
      const long x = std::lround(std::lerp(x0, x1, i / dots)), y = std::lround(std::lerp(y0, y1, i / dots));
      Cell& cell = cells_[y / 4 * columns_ + x / 2];
      cell.dots |= kBits[y % 4][x % 2];
      cell.run = run;
    }
  }

  std::string row(int index, bool marks, const Terminal& terminal) const {
    std::string out;
    for (const Cell& cell : std::span(cells_).subspan(size_t(index) * columns_, columns_)) {
      const std::string braille = internal::to_utf8(0x2800 + cell.dots);
      out += cell.dots == 0 ? " " : marks ? std::string(1, mark(cell.run)) : colored(braille, cell.run, terminal);
    }
    return out.substr(0, out.find_last_not_of(' ') + 1);
  }

 private:
  struct Cell {
    uint8_t dots = 0;
    size_t run = 0;
  };

  static double fraction(double value, double low, double high) {
    return high / 2 > low / 2 ? std::clamp((value / 2 - low / 2) / (high / 2 - low / 2), 0.0, 1.0) : 0.5;
  }
  double x_of(Curve::Point point) const { return fraction(point.step, least_.step, most_.step) * (2 * columns_ - 1); }
  double y_of(Curve::Point point) const {
    return (1 - fraction(point.value, least_.value, most_.value)) * (4 * kRows - 1);
  }

  int columns_;
  Curve::Point least_, most_;
  std::vector<Cell> cells_;
};

// A stretch without finite values leaves a gap.
void draw(const Curve& curve, size_t run, Canvas& canvas) {
  const Curve::Point* pen = nullptr;
  for (const Curve::Stretch& stretch : curve.stretches()) {
    if (stretch.count == 0) {
      pen = nullptr;
      continue;
    }
    const bool rises = stretch.low.step < stretch.high.step;
    for (const Curve::Point* point :
         {&stretch.first, rises ? &stretch.low : &stretch.high, rises ? &stretch.high : &stretch.low, &stretch.last}) {
      canvas.line(pen != nullptr ? *pen : *point, *point, run);
      pen = point;
    }
  }
}

// `runs` gives each run its number, so that it looks the same in every chart.
std::string chart(const std::vector<const LogSeries*>& overlaid, const std::map<std::string, size_t>& runs,
                  const Terminal& terminal) {
  constexpr int kMargin = 12;
  Curve::Point least = {INFINITY, INFINITY}, most = {-INFINITY, -INFINITY};
  for (const LogSeries* series : overlaid) {
    for (const Curve::Stretch& stretch : series->curve.stretches()) {
      if (stretch.count == 0) continue;
      least = {std::min({least.step, stretch.first.step, stretch.last.step}), std::min(least.value, stretch.low.value)};
      most = {std::max({most.step, stretch.first.step, stretch.last.step}), std::max(most.value, stretch.high.value)};
    }
  }
  std::string out = one_line(overlaid[0]->tag) + "\n";
  if (least.value > most.value) return out + "  no finite values\n";

  const int columns = std::clamp(terminal.columns - kMargin - 3, 20, 200);
  const bool marks = !terminal.colors && overlaid.size() > 1;
  Canvas canvas(columns, least, most);
  for (const LogSeries* series : overlaid) draw(series->curve, runs.at(series->run), canvas);
  for (int row = 0; row < Canvas::kRows; ++row) {
    const double level = std::lerp(most.value, least.value, row / (Canvas::kRows - 1.0));
    const bool labelled = row == 0 || row == Canvas::kRows / 2 || row == Canvas::kRows - 1;
    out += text("{:>{}} {}{}\n", labelled ? text("{:.5g}", level) : "", kMargin, labelled ? "┤" : "│",
                canvas.row(row, marks, terminal));
  }
  out += text("{:{}} └{:─<{}}\n", "", kMargin, "", columns);
  out +=
      text("{:>{}}  {:<{}.0f}{:>{}.0f}\n", "step", kMargin, least.step, columns / 2, most.step, columns - columns / 2);
  for (const LogSeries* series : overlaid) {
    const size_t run = runs.at(series->run);
    out += text("{:{}}  {} {}  last {}\n", "", kMargin,
                marks ? std::string(2, Canvas::mark(run)) : colored("━━", run, terminal), one_line(series->run),
                number(series->curve.last()));
  }
  return out;
}

std::map<std::string, size_t> number_runs(const std::vector<const LogSeries*>& series) {
  std::map<std::string, size_t> runs;
  for (const LogSeries* one : series) runs.emplace(one->run, runs.size());
  return runs;
}

}  // namespace

void Curve::Stretch::join(const Stretch& next) {
  if (next.count == 0) return;
  if (count == 0) {
    *this = next;
    return;
  }
  if (next.low.value < low.value) low = next.low;
  if (next.high.value > high.value) high = next.high;
  last = next.last;
  count += next.count;
  const double share = static_cast<double>(next.count) / static_cast<double>(count);
  mean = mean * (1 - share) + next.mean * share;
}

void Curve::add(int64_t step, double value) {
  constexpr size_t kMostStretches = 256;
  last_ = value;
  if (value < min_ || std::isnan(min_)) min_ = value;
  if (value > max_ || std::isnan(max_)) max_ = value;
  if (room_ == 0) {
    if (stretches_.size() == kMostStretches) {
      for (size_t i = 0; i < kMostStretches / 2; ++i) stretches_[i] = joined(std::span(stretches_).subspan(2 * i, 2));
      stretches_.resize(kMostStretches / 2);
      points_per_stretch_ *= 2;
    }
    stretches_.emplace_back();
    room_ = points_per_stretch_;
  }
  --room_;
  const Point point = {static_cast<double>(step), value};
  if (std::isfinite(value)) stretches_.back().join({point, point, point, point, value, 1});
}

std::string log_table(const std::vector<const LogSeries*>& series, const Terminal& terminal) {
  constexpr size_t kColumns = 8, kNameColumns = 2, kSharedColumns = 4;
  const auto runs = number_runs(series);
  // A row of another kind than scalars ends in a description, which runs across the remaining columns.
  std::vector<std::vector<std::string>> rows = {{"run", "tag", "points", "step", "last", "min", "max", "trend"}};
  for (const LogSeries* one : series) {
    const Curve& curve = one->curve;
    auto& row = rows.emplace_back(std::vector{one_line(one->run), one_line(one->tag), std::to_string(one->count),
                                              std::to_string(one->last_step)});
    if (one->kind == internal::kScalars) {
      row.insert(row.end(), {number(curve.last()), number(curve.min()), number(curve.max()),
                             colored(trend(curve), runs.at(one->run), terminal)});
    } else {
      row.resize(kSharedColumns + 1, describe_last(*one));
    }
  }
  std::array<size_t, kColumns> widths = {};
  for (const auto& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], display_width(row[i]));
  }
  std::string out;
  for (const auto& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      const std::string padding(widths[i] - display_width(row[i]), ' ');
      out += (i < kNameColumns ? row[i] + padding : padding + row[i]) + "  ";
    }
    out += row.back() + "\n";
  }
  return out;
}

std::string log_charts(const std::vector<const LogSeries*>& series, const Terminal& terminal) {
  std::map<std::string_view, std::vector<const LogSeries*>> by_tag;
  for (const LogSeries* one : series) {
    if (one->kind == internal::kScalars) by_tag[one->tag].push_back(one);
  }
  const auto runs = number_runs(series);
  std::string out;
  for (const auto& [tag, overlaid] : by_tag) out += (out.empty() ? "" : "\n") + chart(overlaid, runs, terminal);
  return out;
}

}  // namespace engine::cli
