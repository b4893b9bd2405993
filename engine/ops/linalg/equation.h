// Equations in Einstein's notation.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace engine::internal {

// A term has a character for each axis: a letter, or kEllipsis for any number of axes.
struct Equation {
  static constexpr char kEllipsis = '.';

  std::vector<std::string> inputs;
  std::string output;

  // Ignores spaces, and works out the output if there is no "->".
  static Equation parse(std::string_view equation, size_t input_count);
  std::string to_text() const;
};

inline bool has_label(std::string_view term, char label) { return term.find(label) != std::string_view::npos; }

// The labels of `term`, once each and in its order, that are in `others`; and those that are not.
std::string labels_in(std::string_view term, std::string_view others);
std::string labels_not_in(std::string_view term, std::string_view others);

}  // namespace engine::internal
