// Reading and writing equations in Einstein's notation.
#include "engine/ops/linalg/equation.h"

#include <algorithm>

#include "engine/core/fail.h"
#include "engine/core/names.h"

namespace engine::internal {
namespace {

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// The labels that occur once, sorted, after the ellipsis if there is any.
std::string implicit_output(std::string labels) {
  std::ranges::sort(labels);
  std::string output;
  for (const char label : labels_in(labels, labels)) {
    if (label == Equation::kEllipsis || std::ranges::count(labels, label) == 1) output += label;
  }
  return output;
}

std::string term_text(const std::string& term) {
  std::string written;
  for (const char label : term) written.append(label == Equation::kEllipsis ? 3 : 1, label);
  return written;
}

}  // namespace

Equation Equation::parse(std::string_view equation, size_t input_count) {
  const std::string shown = printable(equation);
  Equation parsed = {.inputs = {""}};
  bool has_arrow = false;
  for (std::string_view rest = equation; !rest.empty(); rest.remove_prefix(1)) {
    std::string& term = has_arrow ? parsed.output : parsed.inputs.back();
    if (is_letter(rest[0])) {
      term += rest[0];
    } else if (rest.starts_with("...") && !has_label(term, kEllipsis)) {
      term += kEllipsis;
      rest.remove_prefix(2);
    } else if (rest.starts_with("->") && !has_arrow) {
      has_arrow = true;
      rest.remove_prefix(1);
    } else if (rest[0] == ',' && !has_arrow) {
      parsed.inputs.emplace_back();
    } else {
      require(rest[0] == ' ', "the equation '{}' cannot be read from '{}' on", shown, printable(rest));
    }
  }
  require(parsed.inputs.size() == input_count, "the equation '{}' has {} inputs, but {} were given", shown,
          parsed.inputs.size(), input_count);

  std::string labels;
  for (const std::string& term : parsed.inputs) labels += term;
  if (!has_arrow) parsed.output = implicit_output(labels);
  const std::string strays = labels_not_in(parsed.output, labels + kEllipsis);
  require(strays.empty(), "the output of the equation '{}' has '{}', which no input has", shown, strays);
  return parsed;
}

std::string Equation::to_text() const {
  std::string written;
  for (size_t i = 0; i < inputs.size(); ++i) written += (i == 0 ? "" : ",") + term_text(inputs[i]);
  return written + "->" + term_text(output);
}

std::string labels_in(std::string_view term, std::string_view others) {
  return labels_not_in(term, labels_not_in(term, others));
}

std::string labels_not_in(std::string_view term, std::string_view others) {
  std::string labels;
  for (const char label : term) {
    if (!has_label(others, label) && !has_label(labels, label)) labels += label;
  }
  return labels;
}

}  // namespace engine::internal
