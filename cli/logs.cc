// Reading runs for `engine logs`, once or as they grow, into CSV or into a table.
#include "cli/logs.h"

#include <regex.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <iostream>
#include <map>
#include <memory>
#include <set>
#include <thread>

#include "cli/logs_view.h"
#include "engine/core/fail.h"
#include "engine/core/names.h"
#include "engine/csv.h"
#include "summary/console.h"
#include "summary/run_reader.h"
#include "summary/values.h"

namespace engine::cli {
namespace {

using internal::EventView;
using internal::RunReader;
using internal::ValueView;

class TagFilter {
 public:
  explicit TagFilter(const std::vector<std::string>& patterns) {
    for (const std::string& pattern : patterns) {
      auto compiled = std::make_unique<regex_t>();
      if (const int error = regcomp(compiled.get(), pattern.c_str(), REG_EXTENDED | REG_NOSUB)) {
        char reason[100];
        regerror(error, compiled.get(), reason, sizeof reason);
        internal::fail("--tag takes a regular expression, such as 'loss' or '^train/.*', and '{}' is not one: {}",
                       pattern, std::string_view(reason));
      }
      patterns_.push_back(std::move(compiled));
    }
  }
  ~TagFilter() {
    for (const auto& pattern : patterns_) regfree(pattern.get());
  }

  bool accepts(const std::string& tag) const {
    return patterns_.empty() || std::ranges::any_of(patterns_, [&](const auto& pattern) {
             return regexec(pattern.get(), tag.c_str(), 0, nullptr, 0) == 0;
           });
  }

 private:
  std::vector<std::unique_ptr<regex_t>> patterns_;
};

bool writes_to_terminal() { return isatty(STDOUT_FILENO) == 1; }

Terminal describe_terminal() {
  const char* no_color = std::getenv("NO_COLOR");
  Terminal terminal = {.colors = writes_to_terminal() && (no_color == nullptr || *no_color == 0)};
  winsize size = {};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) terminal.columns = size.ws_col;
  return terminal;
}

std::string csv_cell(std::string_view bytes) {
  std::string cell = data::csv_cell(internal::valid_utf8(bytes));
  // In a terminal, a carriage return would let a tag write over its own row.
  return writes_to_terminal() ? internal::printable(cell, /*keep_newlines=*/true) : cell;
}

// Gathers rows, so that standard output gets few large writes.
class CsvWriter {
 public:
  void add(const std::string& names, const EventView& event, double value) {
    char numbers[96];
    char* next = std::to_chars(numbers, numbers + 24, event.step).ptr;
    *next++ = ',';
    next = std::to_chars(next, next + 30, std::isnan(value) ? NAN : value).ptr;
    *next++ = ',';
    next = put_time(next, event.wall_time);
    *next++ = '\n';
    rows_.append(names).append(numbers, next);
    if (rows_.size() > (64 << 10)) flush();
  }

  void flush() {
    std::cout.write(rows_.data(), std::ssize(rows_));
    rows_.clear();
  }

 private:
  // In microseconds, which is all that a double holds of today's date, and is quicker than the shortest form.
  static char* put_time(char* next, double seconds) {
    if (!(seconds >= 1 && seconds < 1e12)) return std::to_chars(next, next + 30, seconds).ptr;
    char* end = std::to_chars(next, next + 30, std::llround(seconds * 1e6)).ptr;
    std::memmove(end - 5, end - 6, 6);
    end[-6] = '.';
    return end + 1;
  }

  std::string rows_ = "run,tag,step,value,wall_time\n";
};

class Logs {
 public:
  explicit Logs(const LogsOptions& options) : options_(options), filter_(options.tags) {}

  // Reads what is new, and says whether any of it is to be shown.
  bool update() {
    changed_ = false;
    for (const internal::RunLocation& location : internal::find_runs(options_.folder, warn_)) {
      const auto fresh = [&] { return Run{location.name, RunReader(location, warn_, options_.follow)}; };
      Run& run = runs_.try_emplace(location.name, fresh()).first->second;
      while (!read(run)) {
        if (options_.csv) {
          warn_(internal::text("the run {} restarted, which withdraws some of the rows above", run.name));
          break;
        }
        run = fresh();
        changed_ = true;
      }
    }
    if (options_.csv) csv_.flush();
    return changed_;
  }

  std::string view() const {
    std::vector<const LogSeries*> shown;
    for (const auto& [name, run] : runs_) {
      for (const Entry& entry : run.entries) {
        if (entry.series.count > 0) shown.push_back(&entry.series);
      }
    }
    if (shown.empty()) return "";
    std::ranges::sort(shown, {}, [](const LogSeries* series) { return std::tie(series->run, series->tag); });
    return options_.plot ? log_charts(shown, describe_terminal()) : log_table(shown, describe_terminal());
  }

  std::string why_empty() const {
    if (runs_.empty()) return "there are no event files in " + options_.folder;
    return internal::text("{} has no {}{}", options_.folder, options_.plot || options_.csv ? "scalars" : "summaries",
                          options_.tags.empty() ? "" : " with such a tag");
  }

 private:
  struct Entry {
    bool seen = false, wanted = false;
    std::string csv_names;
    LogSeries series;
  };
  struct Run {
    std::string name;
    RunReader reader;
    std::vector<Entry> entries;  // By the reader's index.
  };

  bool read(Run& run) {
    return run.reader.read([&](const RunReader::Series& source, const EventView& event, const ValueView& value) {
      if (source.kind.empty()) return;  // TensorBoard has no dashboard for it.
      if (source.index >= run.entries.size()) run.entries.resize(source.index + 1);
      Entry& entry = run.entries[source.index];
      if (!entry.seen) {
        entry = {true,
                 filter_.accepts(source.tag),
                 csv_cell(run.name) + "," + csv_cell(source.tag) + ",",
                 {run.name, source.tag, source.kind}};
      }
      if (!entry.wanted) return;
      if (source.kind == internal::kScalars) {
        const std::optional<double> number = internal::decode_scalar(value);
        if (!number) return;
        options_.csv ? csv_.add(entry.csv_names, event, *number) : entry.series.curve.add(event.step, *number);
      } else if (options_.csv || options_.plot) {
        return;
      } else {
        entry.series.last_value = value.bytes;
      }
      ++entry.series.count;
      entry.series.last_step = event.step;
      changed_ = true;
    });
  }

  const LogsOptions& options_;
  const TagFilter filter_;
  std::set<std::string> warnings_;
  const internal::Warn warn_ = [this](const std::string& message) {
    if (warnings_.insert(message).second) std::cerr << "warning: " << internal::one_line(message) << '\n';
  };
  std::map<std::string, Run> runs_;
  CsvWriter csv_;
  bool changed_ = false;
};

}  // namespace

void logs(const LogsOptions& options) {
  Logs reader(options);
  const bool found = reader.update();
  if (!found) std::cerr << internal::one_line(reader.why_empty()) << (options.follow ? " yet\n" : "\n");
  if (!options.follow) {
    if (!options.csv) std::cout << reader.view();
    return;
  }
  for (bool changed = found; std::cout; changed = reader.update()) {
    constexpr std::string_view kClearScreen = "\x1b[H\x1b[2J";
    if (changed && !options.csv) std::cout << (writes_to_terminal() ? kClearScreen : "") << reader.view() << '\n';
    std::cout.flush();
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
  }
}

}  // namespace engine::cli
