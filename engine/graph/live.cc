// Making live nodes, and recording and repeating the formulas of eager ones.
#include "engine/graph/live.h"

#include <algorithm>

#include "engine/core/object.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/operand_types.h"
#include "engine/graph/traits.h"

namespace engine::internal {
namespace {

constexpr std::string_view kLiveType = "_Live", kFormulaAttr = "_formula";

// A formula keeps its operands in memory, and a running total would make it endless.
constexpr int64_t kMostOps = 256, kMostElements = 1024;

struct Formula : Object {
  std::function<Value(int output)> repeat;  // Null if the formula was not kept.
  int64_t ops = 1;
};

Node& node_of(const Value& value) { return *Access::output(value).node; }

const Formula* formula_of(const Node& node) {
  const Attr* attr = find_attr(node.implied_attrs, kFormulaAttr);
  return attr != nullptr ? static_cast<const Formula*>(object_in(attr->as<Tensor>())) : nullptr;
}

void attach(Formula formula, Node& node) {
  set_attr(node.implied_attrs, kFormulaAttr,
           object_tensor(DType::variant, std::make_shared<Formula>(std::move(formula))));
}

bool is_variable(const Node& node) { return !node.kept_alive.empty() && find_attr(node.attrs, kVariableMark); }

// Whether `reader` gets a step or rates from `source`. A model's arithmetic needs no formula, and a trainable variable
// is taken for a weight if it is large or under a tape.
bool is_setting(const Node& source, const Node& reader) {
  const bool is_gathered = has_trait(source, Trait::variable) && reader.type == "ResourceGather";
  if (!is_gathered && !is_variable(source)) return false;
  const Node& handle = is_gathered ? source : *source.inputs[0].node;
  if (find_attr(handle.attrs, kLayerWeightMark) != nullptr) return false;
  const Attr* trainable = find_attr(handle.attrs, "_trainable");
  const bool is_taped = !reader.inputs.empty();
  return trainable == nullptr || !trainable->as<bool>() ||
         (!is_taped && handle.attr<Shape>("shape").num_elements() <= kMostElements);
}

Value live_node(const Value& first, Formula formula) {
  const auto node = std::make_shared<Node>();
  node->type = kLiveType;
  node->id = next_node_id();
  node->outputs = {{.dtype = first.dtype(), .shape = first.shape()}};
  node->effect = Effect::reads_state;
  node->kept_alive = {node_of(first).shared_from_this()};  // Which marks a node that gets its data by being used.
  attach(std::move(formula), *node);
  return Access::value({node.get(), 0});
}

// An operand of a formula. It does not keep a variable alive, whose name would then stay taken.
struct Term {
  Value value;
  std::weak_ptr<Node> variable = {};

  Operand now() const {
    const std::shared_ptr<Node> read = variable.lock();
    return read ? Operand(Access::value({read.get(), 0})) : current_value(value);
  }
};

std::function<Value(int)> repetition_of(const Node& node, const Operands& operands, const std::vector<Value>& inputs) {
  std::vector<Term> terms;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& given = Access::value_in(operands[i]);
    terms.push_back({given.has_value() && is_live(node_of(given)) ? given : inputs[i]});
    if (given.has_value() && is_variable(node_of(given))) terms.back().variable = node_of(given).weak_from_this();
  }
  return [type = node.type, attrs = node.attrs, terms = std::move(terms)](int output) {
    Operands current;
    for (const Term& term : terms) current.push_back(term.now());
    return make_operation(type, current, attrs).output(output);
  };
}

// The Identity is how a caller asks for the data of this moment.
bool stays_live(const Node& node, const Operands& operands) {
  const auto is_live_or_literal = [](const Operand& operand) {
    const Value& value = Access::value_in(operand);
    return value.has_value() ? is_live(node_of(value)) : Access::tensor_in(operand).has_value();
  };
  return node.effect == Effect::none && node.type != "Identity" && node.outputs.size() == 1 &&
         node.outputs[0].shape.rank() == 0 && std::ranges::all_of(operands, is_live_or_literal);
}

}  // namespace

Value live_value(std::function<Value()> recipe) {
  Value first = recipe();
  if (node_of(first).graph != nullptr) return first;
  Formula formula;
  formula.repeat = [recipe = std::move(recipe)](int /*output*/) { return recipe(); };
  return live_node(first, std::move(formula));
}

bool is_live(const Node& node) { return !node.kept_alive.empty() && node.type == kLiveType; }

Operand current_value(const Operand& setting) {
  const Value& value = Access::value_in(setting);
  const Formula* formula = value.has_value() ? formula_of(node_of(value)) : nullptr;
  if (formula == nullptr) return setting;
  at_call_site([&] {
    require(build_context().eager,
            "a value that follows a step or a variable of eager mode cannot do so in a graph; build it in the graph, "
            "or pass eval() of it for a fixed number");
    require(formula->repeat != nullptr,
            "this setting depends on a step or a variable through a branch, a loop, a tensor of over {} elements or "
            "over {} operations, so eager mode cannot compute it again; choose with where(), or assign it to a "
            "variable in each step and pass that",
            kMostElements, kMostOps);
  });
  const Scope scope = enter({.eager = true});
  return formula->repeat(value.index());
}

Operation with_formula(const Operation& operation, const Operands& operands, const std::vector<Value>& inputs) {
  Node& node = Access::node(operation);
  if (node.origin != nullptr || node.outputs.empty()) return operation;
  bool can_change = false, can_repeat = true;
  Formula formula;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& given = Access::value_in(operands[i]);
    const Node& source = node_of(given.has_value() ? given : inputs[i]);
    const Formula* part = formula_of(source);
    can_change |= part != nullptr || is_setting(source, node);
    if (part == nullptr) continue;
    can_repeat &= part->repeat != nullptr;
    formula.ops = std::min(formula.ops + part->ops, kMostOps + 1);
  }
  if (!can_change) return operation;
  const auto is_small = [](const TensorInfo& output) { return output.shape.num_elements() <= kMostElements; };
  if (can_repeat && formula.ops <= kMostOps && std::ranges::all_of(node.outputs, is_small)) {
    formula.repeat = repetition_of(node, operands, inputs);
    if (stays_live(node, operands)) return live_node(operation.output(), std::move(formula));
  }
  attach(std::move(formula), node);
  return operation;
}

std::vector<Value> chosen_by(const Value& choice, std::vector<Value> results) {
  if (formula_of(node_of(choice)) == nullptr && !is_variable(node_of(choice))) return results;
  for (Value& result : results) {
    result = make_op("Identity", {result});
    if (node_of(result).graph == nullptr) attach({}, node_of(result));
  }
  return results;
}

}  // namespace engine::internal
