// A value as a formula.
#include <locale>
#include <unordered_map>

#include "engine/core/names.h"
#include "engine/debug.h"
#include "engine/graph/build.h"
#include "engine/graph/traits.h"

namespace engine {
namespace internal {
namespace {

enum Precedence { kComparison, kSum, kProduct, kSign, kPower, kAtom };

struct Formula {
  std::string text;
  Precedence precedence = kAtom;

  std::string within(int least) const { return precedence < least ? "(" + text + ")" : text; }
};

struct Infix {
  std::string_view op, sign;
  Precedence precedence;
};

constexpr Infix kInfixes[] = {
    {"Add", "+", kSum},
    {"AddV2", "+", kSum},
    {"AddN", "+", kSum},
    {"BiasAdd", "+", kSum},
    {"Sub", "-", kSum},
    {"Mul", "*", kProduct},
    {"Div", "/", kProduct},
    {"RealDiv", "/", kProduct},
    {"Pow", "^", kPower},
    {"Equal", "==", kComparison},
    {"Less", "<", kComparison},
    {"LessEqual", "<=", kComparison},
    {"Greater", ">", kComparison},
    {"GreaterEqual", ">=", kComparison},
    {"NotEqual", "!=", kComparison},
};

// Variables and constants are where a formula ends.
bool is_leaf(const Node& node) { return node.inputs.empty() || node.type == "PlaceholderWithDefault"; }

bool passes_input_on(const Node& node) {
  return node.inputs.size() == 1 && (node.type == "Identity" || has_trait(node, Trait::variable_read));
}

// "BatchMatMulV2" gives "batch_matmul".
std::string function_name(std::string op) {
  const std::locale& ascii = std::locale::classic();
  if (op.size() > 2 && op[op.size() - 2] == 'V' && std::isdigit(op.back(), ascii)) {
    op.resize(op.size() - 2);
  }
  if (const size_t at = op.find("MatMul"); at != op.npos) op[at + 3] = 'm';
  std::string name;
  for (size_t i = 0; i < op.size(); ++i) {
    if (i > 0 && std::isupper(op[i], ascii) && std::islower(op[i - 1], ascii)) name += '_';
    name += std::tolower(op[i], ascii);
  }
  return printable(name);
}

Formula leaf_formula(const Node& node) {
  const Tensor value = node.outputs.size() == 1 ? node.outputs[0].value : Tensor();
  const bool is_short = value.has_value() && value.size() <= 4 && (node.type == "Const" || node.graph == nullptr);
  if (!is_short) return {printable(node.name)};
  const std::string digits = to_string(value);
  return {digits, digits.starts_with('-') ? kSign : kAtom};
}

Formula apply(const Node& node, std::vector<Formula> arguments) {
  if (passes_input_on(node)) return arguments[0];
  if (node.type == "Neg") return {"-" + arguments[0].within(kPower), kSign};
  for (const auto& [op, sign, precedence] : kInfixes) {
    if (op != node.type) continue;
    const bool chains = precedence == kSum || precedence == kProduct;
    std::string joined = arguments[0].within(chains ? precedence : precedence + 1);
    for (size_t i = 1; i < arguments.size(); ++i) joined += text(" {} {}", sign, arguments[i].within(precedence + 1));
    return {joined, precedence};
  }
  const auto is_set = [&](std::string_view name) {
    return node.find_attr(name) && *node.find_attr(name) == Attr(true);
  };
  std::string list;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const bool transposed =
        i < 2 && (is_set(i == 0 ? "transpose_a" : "transpose_b") || is_set(i == 0 ? "adj_x" : "adj_y"));
    list += (i > 0 ? ", " : "") + (transposed ? "transpose(" + arguments[i].text + ")" : arguments[i].text);
  }
  if (node.type == "Cast" && !node.outputs.empty()) list += ", " + to_string(node.outputs[0].dtype);
  return {text("{}({})", function_name(node.type), list)};
}

// The nodes that `root` is made of, each after its inputs, and how often each is used.
std::vector<const Node*> parts_of(const Node& root, std::unordered_map<const Node*, int>& uses) {
  std::vector<const Node*> order;
  std::vector<std::pair<const Node*, size_t>> path = {{&root, 0}};
  uses[&root] = 1;
  while (!path.empty()) {
    const Node* node = path.back().first;
    const size_t next = path.back().second++;
    if (is_leaf(*node) || next == node->inputs.size()) {
      order.push_back(node);
      path.pop_back();
    } else if (uses[node->inputs[next].node]++ == 0) {
      path.emplace_back(node->inputs[next].node, 0);
    }
  }
  return order;
}

}  // namespace
}  // namespace internal

std::string to_math(const Value& value) {
  using namespace internal;
  constexpr size_t kLongest = 80;
  const Output root = Access::output(value);
  if (root.node->graph == nullptr) return to_string(root.info().value, 3);  // An eager value has no history.

  std::unordered_map<const Node*, Formula> formulas;
  const auto formula_of = [&](Output output) {
    // An input that is not there yet closes a loop.
    Formula formula = formulas.contains(output.node) ? formulas[output.node] : Formula{printable(output.node->name)};
    if (output.node->outputs.size() > 1) formula = {text("{}[{}]", formula.within(kAtom), output.index)};
    return formula;
  };
  std::unordered_map<const Node*, int> uses;
  std::string lines;
  for (const Node* node : parts_of(*root.node, uses)) {
    if (is_leaf(*node)) {
      formulas[node] = leaf_formula(*node);
      continue;
    }
    std::vector<Formula> arguments;
    for (const Output& input : node->inputs) arguments.push_back(formula_of(input));
    Formula formula = apply(*node, std::move(arguments));
    const bool is_name = formula.text.find_first_of(" (") == std::string::npos;
    if (node != root.node && !is_name && (uses[node] > 1 || formula.text.size() > kLongest)) {
      lines += text("{} = {}\n", printable(node->name), formula.text);
      formula = {printable(node->name)};
    }
    formulas[node] = std::move(formula);
  }
  return lines + formula_of(root).text;
}

}  // namespace engine
