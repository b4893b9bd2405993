// The command lines of the training examples. Each function ends the program after --help or a mistake.
#pragma once

#include <cstdint>
#include <optional>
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

struct GenerateFlags {
  std::string model;
  std::string weights;  // Empty for as they are stored.
  std::optional<std::string> prompt;
  std::string system;
  int64_t tokens = 512;
  double temperature = 0;
  int64_t top_k = 0;
  double top_p = 1;
  bool raw = false, ignore_end = false, ids = false, speed = false, dump_plans = false;
  std::string perplexity;
  int64_t context = 256;
  std::string tune;
  int64_t steps = 100, batch = 1, rank = 8;
  double learning_rate = 0.001;
  std::string logdir = "logs/generate";
  std::string save;
  int threads = 0;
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
GenerateFlags parse_generate_flags(int argc, char** argv);
ParallelFlags parse_parallel_flags(int argc, char** argv);
