// Rows, sparklines and one-line descriptions.
#include "summary/console.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ostream>

#include "engine/codecs/wav.h"
#include "engine/core/fail.h"
#include "engine/core/names.h"
#include "summary/values.h"

namespace engine::internal {
namespace {

std::string counted(size_t count, std::string_view noun) { return text("{} {}{}", count, noun, count == 1 ? "" : "s"); }

std::string describe_data(double number, const summary::Item&) { return text("{:.6g}", number); }

// The buckets may be of any widths, so their counts are spread over even bars.
std::string describe_data(const summary::Histogram& histogram, const summary::Item&) {
  constexpr int kBars = 15;
  double total = 0, low = INFINITY, high = -INFINITY;
  auto buckets = histogram.buckets;
  std::erase_if(buckets, [](auto b) { return !(b.count > 0 && std::isfinite(b.left) && std::isfinite(b.right)); });
  for (const auto& [left, right, count] : buckets) {
    total += count, low = std::min({low, left, right}), high = std::max({high, left, right});
  }
  if (total == 0) return "no values";
  const auto position = [&](double x) { return high / 2 > low / 2 ? (x / 2 - low / 2) / (high / 2 - low / 2) : 0.5; };
  std::vector<double> bars(kBars);
  for (const auto& [left, right, count] : buckets) {
    const double from = position(left) * kBars, to = position(right) * kBars;
    if (to <= from) bars[std::min(static_cast<int>(from), kBars - 1)] += count;
    for (int i = 0; i < kBars && from < to; ++i) {
      bars[i] += count * std::max(std::min<double>(to, i + 1) - std::max<double>(from, i), 0.0) / (to - from);
    }
  }
  return text("{:>10.4g} {} {:<10.4g} {:.0f} value{}", low, sparkline(bars, 0, std::ranges::max(bars)), high, total,
              total == 1 ? "" : "s");
}

std::string describe_data(const summary::Images& images, const summary::Item&) {
  const bool moving = !images.files.empty() && images.files[0].starts_with("GIF8");
  return text("{} of {}x{}", counted(images.files.size(), moving ? "video" : "image"), images.width, images.height);
}

std::string describe_data(const summary::Audio& audio, const summary::Item&) {
  return counted(audio.files.size(), "clip") + (audio.files.empty() ? "" : " of " + describe_wav(audio.files[0]));
}

std::string describe_data(const Tensor& tensor, const summary::Item& item) {
  if (item.kind == kHparams) return "hyperparameters";
  if (item.kind == kPrCurves) {
    const int64_t count = tensor.shape()[1];
    const std::span<const float> precision = tensor.values<float>().subspan(4 * count), recall = precision.last(count);
    double area = 0;
    for (int64_t i = 0; i < count; ++i) area += precision[i] * (recall[i] - (i + 1 < count ? recall[i + 1] : 0));
    return text("PR curve, average precision {:.4g}", area);
  }
  if (item.kind != kText) return text("{} tensor of shape {}", tensor.dtype(), tensor.shape());
  constexpr size_t kLongest = 100;
  std::string line = valid_utf8(to_string(from_literal(tensor), 2));
  if (line.size() <= kLongest) return line;
  std::string_view rest = line;
  std::string start;
  for (Character next = take_character(rest); start.size() + next.bytes.size() <= kLongest;
       next = take_character(rest)) {
    start += next.bytes;
  }
  return start + "...";
}

}  // namespace

std::string one_line(std::string_view bytes) { return printable(valid_utf8(bytes)); }

size_t display_width(std::string_view text) {
  // fmt knows which characters are wide, and shows it by how much it pads.
  const size_t room = text.size();
  return room - (fmt::formatted_size("{:{}}", text, room) - text.size());
}

std::string sparkline(std::span<const double> numbers, double low, double high) {
  constexpr std::string_view kBars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const double half_range = high / 2 - low / 2;
  std::string line;
  for (const double number : numbers) {
    const double height = half_range > 0 ? (number / 2 - low / 2) / half_range : 0.5;
    line += std::isfinite(number) ? kBars[std::lround(std::fmin(std::fmax(height, 0), 1) * 7)] : "!";
  }
  return line;
}

std::string describe(const summary::Item& item) {
  return std::visit([&](const auto& data) { return describe_data(data, item); }, item.data);
}

Console::Column& Console::column(std::string_view tag, int64_t step) {
  if (step != step_) print_due();
  step_ = step;
  auto found = positions_.find(tag);
  if (found == positions_.end()) {
    found = positions_.emplace(tag, columns_.size()).first;
    columns_.push_back({{std::string(tag)}});
  }
  Column& column = columns_[found->second];
  column.step = step;
  column.printed = false;
  return column;
}

void Console::add(summary::Item item, int64_t step) {
  if (auto* tensor = std::get_if<Tensor>(&item.data)) *tensor = tensor->clone();  // The caller may change its own.
  Column& target = column(item.tag, step);
  target.item = std::move(item);
}

void Console::add(std::string_view tag, double number, int64_t step) { column(tag, step).item.data = number; }

void Console::print_due() {
  const Clock::time_point now = Clock::now();
  for (const Column& column : columns_) {
    if (!column.printed && column.due <= now) print_row(column.step);
  }
}

void Console::print_all() {
  for (const Column& column : columns_) {
    if (!column.printed) print_row(column.step);
  }
}

void Console::print_row(int64_t step) {
  constexpr size_t kScalarsPerLine = 4;
  const std::string start = text("step {:>7}", step);
  const Clock::time_point due = Clock::now() + interval_;
  size_t tag_width = 0, scalar_count = 0;
  for (const Column& column : columns_) {
    if (column.item.data.index() != 0) tag_width = std::max(tag_width, display_width(one_line(column.item.tag)));
  }
  std::string scalars, others;
  for (Column& column : columns_) {
    if (column.printed || column.step != step) continue;
    column.printed = true;
    column.due = due;
    if (std::holds_alternative<double>(column.item.data)) {
      if (scalar_count++ % kScalarsPerLine == 0) scalars += (scalars.empty() ? "" : "\n") + start;
      scalars += text("  {} {:>12}", one_line(column.item.tag), describe(column.item));
    } else {
      others += text("{}  {:{}}  {}\n", start, one_line(column.item.tag), tag_width, describe(column.item));
    }
  }
  out_ << scalars + (scalars.empty() ? "" : "\n") + others << std::flush;
}

}  // namespace engine::internal
