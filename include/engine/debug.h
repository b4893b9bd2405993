// Looking inside a model. SessionOptions has the checks that need no change to it; see docs/observing.md.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "engine/operand.h"

namespace engine {

/// The options of `print`.
struct PrintOptions {
  /// How many elements of each tensor are shown; "..." marks each row that is cut. Negative means all.
  int64_t summarize = 3;
  /// How many times it prints in each session. Negative means always.
  int64_t first_n = -1;
  std::string name = {};
};

/// Gives `input`, and writes `message` and `data` to standard error each time that it runs. It runs only if the result
/// is used, and then always: no optimization drops, merges or moves it.
ENGINE_MUST_RUN Value print(const Operand& input, const Operands& data, std::string_view message = {},
                            const PrintOptions& options = {});

/// Gives `input`, but fails with `message` if it, or its gradient, holds NaN or an infinity.
ENGINE_MUST_RUN Value check_numerics(const Operand& input, std::string_view message, std::string_view name = {});

/// The formula of `value`, such as "square(w * x + b - y)". Parts that are long or shared get a line each before it.
std::string to_math(const Value& value);

/// Where the time of some runs went.
struct Profile {
  struct Node {
    std::string name;
    std::string op;
    /// In total. That of a branch or a loop leaves out the nodes inside it.
    double seconds = 0;
    /// How many kernels ran for it.
    int64_t calls = 0;
    /// The most that one of them gave.
    int64_t output_bytes = 0;
  };

  std::string device;
  /// Slowest first. Nodes that the compiler removed are missing.
  std::vector<Node> nodes;
};

/// A table with a row for each node.
std::ostream& operator<<(std::ostream& out, const Profile& profile);

}  // namespace engine
