// The command lines of the training examples. Each function ends the program after --help or a mistake.
#pragma once

#include <cstdint>
#include <string>

struct FashionFlags {
  std::string data = "/usr/share/datasets/fashion-mnist";
  int64_t epochs = 5;
  std::string logdir = "logs/fashion_mnist";
  std::string checkpoints;
  std::string export_file;
  int64_t seed = 0;
  std::string device = "cpu";
};

struct LanguageFlags {
  std::string text;
  int64_t steps = 1000;
  std::string prompt;
  int64_t length = 500;
  double temperature = 0.8;
  std::string checkpoints;
  int64_t seed = 0;
  std::string device = "cpu";
};

struct ParallelFlags {
  int64_t steps = 500;
  std::string logdir;
  std::string checkpoints;
  int64_t seed = 0;
  std::string device = "cpu";
};

FashionFlags parse_fashion_flags(int argc, char** argv);
LanguageFlags parse_language_flags(int argc, char** argv);
ParallelFlags parse_parallel_flags(int argc, char** argv);
