// The fixture of the debugging tests.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <iostream>
#include <sstream>
#include <utility>
#include <vector>

#include "engine/inputs.h"
#include "test/support/tensors.h"

namespace engine::test {

using Catch::Matchers::ContainsSubstring;
using Values = std::vector<Value>;

// A graph of its own, and what is written to standard error meanwhile.
struct Model {
  ~Model() { std::cerr.rdbuf(original); }
  std::string printed() { return std::exchange(errors, {}).str(); }

  Scope scope = Graph().as_default();
  std::stringbuf errors;
  std::streambuf* original = std::cerr.rdbuf(&errors);
  Value x = placeholder(float32, {-1}, "x");
};

inline std::string at_line(int line) { return "_test.cc:" + std::to_string(line); }

}  // namespace engine::test
