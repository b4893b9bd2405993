// What a long training run shows on standard error, and how Ctrl-C asks it to stop.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

// While one exists, a first Ctrl-C or SIGTERM only sets `interrupted`.
class Progress {
 public:
  explicit Progress(int64_t steps);
  ~Progress();

  // Counts a step. A terminal shows a bar with the time that is left; a file gets it as a line now and then.
  void advance(const std::string& stage, double loss);
  // Prints a line that stays.
  void note(const std::string& line);
  bool interrupted() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};
