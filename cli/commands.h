// The commands of the `engine` program. main.cc fills in their options; each throws an Error if it fails.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/io/model.h"

namespace engine::cli {

using internal::Model;
using internal::ModelOptions;

struct RunCommand {
  ModelOptions model;
  std::vector<std::string> inits;
  std::vector<std::string> targets;
  int64_t steps = 1;
  // Each is TENSOR=FILE.
  std::vector<std::string> feeds;
  std::vector<std::string> fetches;
  std::vector<std::string> grads;
  std::string loss;
  std::vector<std::string> prints;
  std::string logdir;
  SessionOptions session;
  RunOptions each_run;
};

void run(const RunCommand& options);

// Whether the end of the name chooses the format of a graph.
bool names_graph_format(const std::string& path);

struct ConvertOptions {
  std::string input;
  std::string output;
};

void convert(const ConvertOptions& options);

struct FreezeOptions {
  ModelOptions model;
  // Each is TENSOR or TENSOR=SHAPE.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> inits;
  std::string file;
};

void freeze(const FreezeOptions& options);

struct InspectOptions {
  ModelOptions model;
  std::string logdir;
};

void inspect(const InspectOptions& options);

void list_ops();

void list_devices();

// The version, the instruction sets and the plugins.
std::string describe_build();

}  // namespace engine::cli
