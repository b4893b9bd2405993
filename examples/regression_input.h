// The command line of linear_regression, and the samples that it names.
#pragma once

#include <engine/engine.h>

#include <string>
#include <vector>

struct Flags {
  std::string data, target;
  std::vector<std::string> features;
  engine::data::CsvOptions csv;
  std::string logdir = "logs/linear_regression";
  int64_t epochs = 200'000;
  std::string device = "cpu";
  std::string print = "normal";
};

// Exits after --help, or with status 2 on bad usage.
Flags parse_flags(int argc, char** argv);

struct Samples {
  std::vector<std::string> names;  // Of the features.
  engine::Tensor features;         // float64 [rows, features]
  engine::Tensor target;           // float64 [rows, 1]
};

// Fails, naming the file, line and column, if the samples cannot determine a fit.
Samples load_samples(const Flags& flags);
