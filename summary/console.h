// Summaries as lines of text.
#pragma once

#include <chrono>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

#include "engine/summary.h"
#include "summary/events.h"

namespace engine::internal {

// Users' text made safe for one line of a terminal.
std::string one_line(std::string_view bytes);
// The terminal columns that valid UTF-8 takes.
size_t display_width(std::string_view text);

// A bar for each number, from `low` to `high`, and "!" for one that is not finite.
std::string sparkline(std::span<const double> numbers, double low, double high);
// One line, without the tag.
std::string describe(const summary::Item& item);

// Prints a row for a step when one of its tags has not been shown for a while. Not thread-safe.
class Console {
 public:
  Console(std::ostream& out, std::chrono::milliseconds interval) : out_(out), interval_(interval) {}

  // Items of one step share a row, so this one waits for the next step or for print_due().
  void add(summary::Item item, int64_t step);
  void add(std::string_view tag, double number, int64_t step);
  void print_due();
  // Prints the last value of each tag, unless that has been done.
  void print_all();

 private:
  using Clock = std::chrono::steady_clock;
  struct Column {
    summary::Item item;
    int64_t step = 0;
    bool printed = true;
    Clock::time_point due = Clock::time_point::min();
  };

  Column& column(std::string_view tag, int64_t step);
  void print_row(int64_t step);

  std::ostream& out_;
  std::chrono::milliseconds interval_;
  std::vector<Column> columns_;
  ByTag<size_t> positions_;
  int64_t step_ = 0;
};

}  // namespace engine::internal
