// The table and the charts of `engine logs`.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

namespace engine::cli {

// Any number of points in bounded memory: neighbours merge into stretches that keep their ends and extremes.
class Curve {
 public:
  struct Point {
    double step = 0, value = 0;
  };
  // Of finite values only. `count` is 0 if the stretch had none.
  struct Stretch {
    Point first, low, high, last;
    double mean = 0;
    int64_t count = 0;

    void join(const Stretch& next);
  };

  void add(int64_t step, double value);

  const std::vector<Stretch>& stretches() const { return stretches_; }
  // These ignore NaN, and are NaN if there is nothing else.
  double min() const { return min_; }
  double max() const { return max_; }
  double last() const { return last_; }

 private:
  std::vector<Stretch> stretches_;
  int64_t points_per_stretch_ = 1, room_ = 0;
  double min_ = NAN, max_ = NAN, last_ = NAN;
};

// One tag of one run.
struct LogSeries {
  std::string run, tag, kind;
  int64_t count = 0, last_step = 0;
  Curve curve;             // For scalars.
  std::string last_value;  // For the others: the serialized value.
};

struct Terminal {
  bool colors = false;
  int columns = 100;
};

std::string log_table(const std::vector<const LogSeries*>& series, const Terminal& terminal);
// A chart for each scalar tag, with its runs overlaid.
std::string log_charts(const std::vector<const LogSeries*>& series, const Terminal& terminal);

}  // namespace engine::cli
