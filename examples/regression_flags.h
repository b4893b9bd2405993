// The command line of linear_regression.
#pragma once

#include <engine/csv.h>

#include <string>
#include <vector>

struct Flags {
  std::string data, target, predict;
  std::vector<std::string> features, ignore, categorical;  // Lists as typed: only the header shows where names end.
  bool no_intercept = false, statistics = false;
  engine::data::CsvOptions csv;
  std::string logdir = "logs/linear_regression";
  int64_t epochs = 200;
  std::string device = "cpu";
  std::string print = "normal";
};

// Exits after --help, or with status 2 on bad usage.
Flags parse_flags(int argc, char** argv);
