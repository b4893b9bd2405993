// Gradient rules that belong to one node: the user's, and those that came in a file.
#include "engine/ops/autodiff/custom_gradient.h"

#include <algorithm>

#include "engine/gradients.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/registry.h"
#include "engine/graph/traits.h"
#include "engine/ops/control/body.h"
#include "engine/ops/control/static_info.h"

namespace engine {
namespace internal {
namespace {

// TensorFlow's: the name under which the node's rule was registered. It refuses to differentiate for an unknown one.
constexpr std::string_view kRuleName = "_gradient_op_type";
// A function of the gradient, the inputs and the output; and for each of its results, the input that it is for.
constexpr std::string_view kRuleFunction = "_custom_gradient", kRuleResults = "_custom_gradient_inputs";

Values call(const FunctionRef& function, const Values& arguments) {
  std::vector<DType> types;
  for (const Output& result : function.get().results) types.push_back(result.info().dtype);
  const char* op = function.get().effect == Effect::none ? "PartitionedCall" : "StatefulPartitionedCall";
  return make_operation(op, arguments, {{"f", function}, {"Tout", types}}).outputs();
}

Values first_inputs(const GradientContext& context, int count) {
  Values inputs;
  for (int i = 0; i < count; ++i) inputs.push_back(context.input(i));
  return inputs;
}

Values apply_users_rule(const GradientContext& context) {
  const int count = context.input_count() - 1;
  Values grads =
      context.node().custom_gradient->rule(context.grad(count), first_inputs(context, count), context.output(count));
  require(std::ssize(grads) == count, "the custom gradient gave {} values for {} inputs", grads.size(), count);
  return grads;
}

Values apply_traced_rule(const GradientContext& context) {
  const int count = context.input_count() - 1;
  Values arguments = first_inputs(context, count);
  arguments.insert(arguments.begin(), context.grad(count));
  arguments.push_back(context.output(count));
  const Values results = call(context.attr<FunctionRef>(kRuleFunction), arguments);
  const auto& places = context.attr<std::vector<int64_t>>(kRuleResults);
  Values grads(count);
  for (size_t i = 0; i < results.size(); ++i) {
    require(i < places.size() && places[i] >= 0 && places[i] < count, "{} does not fit the node", kRuleResults);
    grads[places[i]] = results[i];
  }
  return grads;
}

Values apply_gradient_function(const GradientContext& context) {
  Values arguments = first_inputs(context, context.input_count());
  for (int i = 0; i < context.output_count(); ++i) arguments.push_back(context.grad(i));
  return call(context.attr<FunctionRef>(kGradientFunctionAttr), arguments);
}

// tf.nn.silu has a rule only to save memory, so the ops of its x * sigmoid(beta * x) give the same gradient.
bool is_tensorflow_silu(const Node& node, std::string_view rule_name) {
  if (!rule_name.starts_with("CustomGradient-") || node.inputs.size() < 2) return false;
  const Output x = node.inputs[1];
  const auto is_product_of_x = [&](const Node& product) {
    return product.type == "Mul" && product.inputs.size() == 2 && std::ranges::count(product.inputs, x) == 1;
  };
  const Node& product = *source_of(node.inputs[0]).node;
  if (!is_product_of_x(product)) return false;
  const Node& gate = *product.inputs[product.inputs[0] == x ? 1 : 0].node;
  return gate.type == "Sigmoid" && gate.inputs.size() == 1 &&
         (gate.inputs[0] == x || is_product_of_x(*gate.inputs[0].node));
}

// Empty if the rule uses a value besides its arguments.
Attrs trace_rule(const Node& node) {
  // In a graph of its own, so that the rule takes no name or seed from the user's.
  const Scope aside = enter({.graph = std::make_shared<GraphData>()});
  Body body;
  const Scope inside = body.enter();
  const Value grad = body.add_argument(gradient_info(node.outputs.back()));
  Values inputs;
  for (const Output& input : node.inputs) inputs.push_back(body.add_argument(static_info_of(input.info())));
  const Value output = inputs.back();
  inputs.pop_back();
  const Values grads = node.custom_gradient->rule(grad, inputs, output);
  if (grads.size() != inputs.size()) return {};
  std::vector<int64_t> places;
  for (int64_t i = 0; i < std::ssize(grads); ++i) {
    if (!grads[i].has_value()) continue;
    body.add_result(grads[i]);
    places.push_back(i);
  }
  if (!body.needed_captures().empty() || !body.outer_control_inputs().empty()) return {};
  // Without the number that finish() adds, so that a graph gives the same bytes each time.
  const auto function = std::make_shared<Function>(body.finish("", {}).get());
  function->name = "custom_gradient";
  return {{std::string(kRuleFunction), FunctionRef{.name = function->name, .function = function}},
          {std::string(kRuleResults), places}};
}

}  // namespace

GradientRule gradient_rule_of(const Node& node) {
  if (node.custom_gradient) return apply_users_rule;
  if (find_attr(node.attrs, kRuleFunction) != nullptr && !node.inputs.empty()) return apply_traced_rule;
  if (find_attr(node.attrs, kGradientFunctionAttr) != nullptr) return apply_gradient_function;
  // On a call, TensorFlow names the gradient that it derived from the function's body.
  const bool is_call = has_trait(node, Trait::call);
  if (is_call || find_attr(node.attrs, kRuleName) == nullptr) return op_registry().get(node.type).gradient;
  const auto& name = node.attr<std::string>(kRuleName);
  if (const OpDef* stand_in = op_registry().find(name)) return stand_in->gradient;
  if (is_tensorflow_silu(node, name)) return op_registry().get(node.type).gradient;
  fail(ErrorCode::unimplemented,
       "the node had a custom gradient ('{}') that cannot be read from its file. Build the gradients before writing "
       "the graph, or have custom_gradient's rule use only its arguments; or, to differentiate the ops themselves, "
       "delete the attribute {} from the file",
       name, kRuleName);
}

Attrs custom_gradient_attrs(const Node& node, bool trace) {
  Attrs attrs;
  try {
    if (trace) attrs = trace_rule(node);
  } catch (const std::exception&) {
    // The graph still runs, and differentiating it is refused.
  }
  set_attr(attrs, kRuleName, "EngineCustomGradient");
  return attrs;
}

}  // namespace internal

Value custom_gradient(const Operands& inputs, const Operand& output,
                      std::function<internal::Values(const Value&, const internal::Values&, const Value&)> gradient) {
  using namespace internal;
  Operands all = inputs;
  all.push_back(output);
  const Operation both = make_operation("IdentityN", all, {}, "custom_gradient");
  Access::node(both).custom_gradient = std::make_shared<CustomGradient>(CustomGradient{std::move(gradient)});
  return both.output(static_cast<int>(inputs.size()));
}

}  // namespace engine
