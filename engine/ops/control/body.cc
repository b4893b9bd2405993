// Capturing values, and copying the nodes of functions.
#include "engine/ops/control/body.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "engine/array.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/infer.h"
#include "engine/graph/operand_types.h"
#include "engine/inputs.h"
#include "engine/ops/control/replacements.h"
#include "engine/ops/control/static_info.h"
#include "engine/ops/enclosing_graph.h"

namespace engine::internal {
namespace {

// The graphs that a body's nodes were copied from, and still cite as their origins.
struct Sources {
  std::vector<std::shared_ptr<GraphData>> graphs;
};

// Copies `part`, whose feeds `bind` replaces, and gives the copies of its fetches and targets.
Subgraph copy_part(const std::shared_ptr<GraphData>& source, const Subgraph& part, GraphData& into,
                   const std::function<Output(Output)>& bind, bool infer_again) {
  into.extension<Sources>().graphs.push_back(source);
  const std::unordered_set<Output> feeds(part.feeds.begin(), part.feeds.end());
  std::unordered_map<Output, Output> bound;
  std::unordered_map<const Node*, Node*> copies;
  const auto copies_of_outputs = [&](std::vector<Output> outputs) {
    for (Output& output : outputs) {
      if (feeds.contains(output) && !bound.contains(output)) bound[output] = bind(output);
      output = feeds.contains(output) ? bound[output] : Output{copies.at(output.node), output.index};
    }
    return outputs;
  };
  const auto copies_of_nodes = [&](const std::vector<Node*>& nodes) {
    std::vector<Node*> found;
    for (const Node* node : nodes) {
      if (copies.contains(node)) found.push_back(copies[node]);  // An argument needs no waiting for.
    }
    return found;
  };
  for (const Node* node : schedule(part)) {
    copies[node] =
        &copy_node(*node, into, copies_of_outputs(node->inputs), copies_of_nodes(node->control_inputs), infer_again);
  }
  return {.fetches = copies_of_outputs(part.fetches), .targets = copies_of_nodes(part.targets)};
}

bool only_passes_on(const Node& node) {
  return node.type == "Identity" && node.inputs.size() == 1 && node.control_inputs.empty() && !node.input(0).is_ref;
}

void check_types(const Function& function, std::string_view what, const std::vector<Output>& declared,
                 const std::vector<TensorInfo>& given) {
  require(declared.size() == given.size(), "the function '{}' has {} {}s, not {}", function.name, declared.size(), what,
          given.size());
  for (size_t i = 0; i < given.size(); ++i) {
    const DType a = declared[i].info().dtype, b = given[i].dtype;
    require(a == b || a == DType::invalid || b == DType::invalid, "{} {} of the function '{}' has type {}, not {}",
            what, i, function.name, a, b);
  }
}

}  // namespace

Body::Body() : graph_(std::make_shared<GraphData>()) {
  graph_->extension<EnclosingGraph>().graph = Access::data(get_default_graph()).weak_from_this();
  graph_->capture = [this](Output value) { return capture(value); };
  graph_->capture_control = [this](Node* node) { outer_control_inputs_.push_back(Access::operation(*node)); };
}

Body::~Body() {
  graph_->capture = nullptr;
  graph_->capture_control = nullptr;
}

Scope Body::enter(std::string_view name) const {
  const BuildContext& outer = build_context();
  return internal::enter({
      .graph = graph_,
      .name_prefix = name.empty() ? outer.name_prefix : text("{}{}/", outer.name_prefix, name),
      .device = outer.device,
  });
}

Output Body::add_placeholder(const TensorInfo& info, std::string_view name) {
  const Scope scope = internal::enter({.graph = graph_});
  const Output output = Access::output(make_op("Placeholder", {}, {{"dtype", float32}}, name));
  // Set afterwards, since the type may be unknown, which Placeholder refuses.
  output.node->attrs = {{"dtype", info.dtype}, {"shape", info.shape}};
  output.node->outputs[0] = info;
  output.node->outputs[0].is_ref = false;
  return output;
}

Value Body::add_argument(const TensorInfo& info) {
  return Access::value(arguments_.emplace_back(add_placeholder(info, "argument")));
}

std::optional<size_t> Body::position_of(Output value) const {
  if (value.node->type != "Placeholder") return std::nullopt;
  const auto found = std::ranges::find(arguments_, value);
  return found != arguments_.end() ? std::optional<size_t>(found - arguments_.begin()) : std::nullopt;
}

Output Body::capture(Output value) {
  if (value.node->graph == graph_.get()) return value;
  const auto [entry, is_new] = stand_ins_.try_emplace(value);
  if (is_new) {
    captured_.push_back(Access::value(value));
    entry->second = add_placeholder(value.info(), "captured");
  }
  return entry->second;
}

// Nothing else can be running this graph yet, so its nodes can change.
void Body::apply_replacements() {
  const Substitution replace = all_replacements(*graph_);
  if (replace.empty()) return;
  const auto update = [&](auto& edges) { std::ranges::transform(edges, edges.begin(), std::cref(replace)); };
  for (Node* node : graph_->nodes()) {
    update(node->inputs);
    update(node->control_inputs);
  }
  update(results_);
  update(control_results_);
}

Subgraph Body::needed_part() {
  apply_replacements();
  Subgraph part{.feeds = arguments_, .fetches = results_, .targets = control_results_};
  for (const Value& value : captured_) part.feeds.push_back(stand_ins_.at(Access::output(value)));
  return part;
}

std::vector<Output> Body::needed_captures() {
  const std::vector<Node*> nodes = prune(needed_part());
  std::unordered_set<Output> used(results_.begin(), results_.end());
  for (const Node* node : nodes) used.insert(node->inputs.begin(), node->inputs.end());
  std::vector<Output> needed = to_outputs(captured_);
  std::erase_if(needed, [&](Output value) { return !used.contains(stand_ins_.at(value)); });
  return needed;
}

void Body::add_result(const Value& value) {
  results_.emplace_back();
  set_result(results_.size() - 1, value);
}

void Body::set_result(size_t index, const Value& value) {
  const Scope scope = enter();
  const Output output = Access::output(value);
  // Identity captures the value, and reads a variable anew.
  results_[index] =
      output.node->graph == graph_.get() && !output.info().is_ref ? output : Access::output(identity(value));
}

void Body::add_results_of(const std::shared_ptr<GraphData>& source, const Subgraph& part,
                          const std::function<Output(Output)>& bind) {
  const Subgraph copy = copy_part(source, part, *graph_, bind, /*infer_again=*/true);
  results_.insert(results_.end(), copy.fetches.begin(), copy.fetches.end());
  control_results_.insert(control_results_.end(), copy.targets.begin(), copy.targets.end());
}

void Body::add_results_of(const Function& function, const std::vector<Output>& arguments) {
  std::unordered_map<Output, Output> given;
  for (size_t i = 0; i < function.arguments.size(); ++i) given[function.arguments[i]] = arguments.at(i);
  add_results_of(function.body, {function.arguments, function.results, function.control_results},
                 [&](Output argument) { return given.at(argument); });
}

void Body::add_results_of(Body& draft, const std::function<Output(Output)>& bind) {
  std::unordered_map<Output, Output> captured_as;
  for (const auto& [value, stand_in] : draft.stand_ins_) captured_as[stand_in] = value;
  add_results_of(draft.graph_, draft.needed_part(),
                 [&](Output feed) { return bind(captured_as.contains(feed) ? captured_as[feed] : feed); });
}

FunctionRef Body::finish(std::string_view role, const std::vector<Output>& captures) {
  auto function = std::make_shared<Function>();
  function->name = text("{}_{}", role, next_node_id());
  function->body = std::make_shared<GraphData>();
  std::vector<Output> arguments = arguments_;
  for (const Output& value : captures) arguments.push_back(capture(value));
  std::unordered_map<Output, Output> copies;
  for (const Output& argument : arguments) {
    Node& copy = copy_node(*argument.node, *function->body, {}, {}, /*infer_again=*/false);
    copy.outputs[0] = static_info_of(copy.outputs[0]);  // A captured constant can be fed.
    copies[argument] = function->arguments.emplace_back(Output{&copy, 0});
  }
  Subgraph copy = copy_part(
      graph_, needed_part(), *function->body, [&](Output argument) { return copies.at(argument); },
      /*infer_again=*/false);
  function->results = std::move(copy.fetches);
  function->control_results = std::move(copy.targets);
  function->effect = strongest_effect(*function->body);
  return {.name = function->name, .function = function};
}

Node& copy_node(const Node& node, GraphData& into, std::vector<Output> inputs, std::vector<Node*> control_inputs,
                bool infer_again) {
  Node copy = node;
  copy.name = into.unique_name(node.name.empty() ? node.type : node.name);
  copy.inputs = std::move(inputs);
  copy.control_inputs = std::move(control_inputs);
  copy.origin = &node.source();
  copy.graph = &into;
  if (infer_again && node.def != nullptr) {
    try {
      infer(copy);
    } catch (const Error&) {
      copy.outputs = node.outputs;
    }
  }
  return into.add(std::move(copy));
}

Output source_of(Output output) {
  // The limit is for the cycles that a file can hold.
  for (size_t steps = output.node->graph->size(); steps > 0 && only_passes_on(*output.node); --steps) {
    output = output.node->inputs[0];
  }
  return output;
}

std::vector<TensorInfo> infer_results(const Function& function, const std::vector<TensorInfo>& arguments) {
  Body copy;
  for (const TensorInfo& argument : arguments) copy.add_argument(argument);
  std::vector<TensorInfo> results;
  try {
    copy.add_results_of(function, copy.arguments());
    results = infos_of(copy.results());
  } catch (const Error&) {
    results = infos_of(function.results);  // It has cycles, which the compiler will structure or report.
  }
  std::ranges::transform(results, results.begin(), static_info_of);
  return results;
}

void check_signature(const Function& function, const std::vector<TensorInfo>& arguments,
                     const std::vector<TensorInfo>& results) {
  check_types(function, "argument", function.arguments, arguments);
  check_types(function, "result", function.results, results);
}

Surroundings surroundings_of(const std::vector<Body*>& bodies) {
  Surroundings all;
  std::unordered_set<Output> seen;
  for (Body* body : bodies) {
    for (const Output& value : body->needed_captures()) {
      if (seen.insert(value).second) all.captures.push_back(value);
    }
    const std::vector<Operation>& first = body->outer_control_inputs();
    all.control_inputs.insert(all.control_inputs.end(), first.begin(), first.end());
  }
  return all;
}

bool runs_eagerly(const Operands& inputs) { return build_context().eager && first_value(inputs) == nullptr; }

Value checked_scalar(const Operand& operand, DType dtype, std::string_view what) {
  const Value value = convert_to_tensor(operand, dtype);
  at_call_site(
      [&] { require(value.shape().rank() <= 0, "{} must be a scalar, but has shape {}", what, value.shape()); });
  return value.shape().has_rank() ? value : ensure_shape(value, {});
}

std::unique_lock<std::recursive_mutex> lock_for_gradient(const Node& node) {
  require(node.graph != nullptr, "in eager mode, use cond() and while_loop() rather than the op {}", node.type);
  return node.graph->lock();
}

Node& add_successor(Node& node, Attrs attrs, const std::function<Values()>& more_inputs) {
  GraphData& graph = *node.graph;
  Node successor = node;
  successor.name = graph.unique_name(node.source().name + "/forward");
  successor.attrs = std::move(attrs);
  successor.origin = &node.source();
  const Scope scope = enter({.graph = graph.shared_from_this(), .name_prefix = successor.name + '/'});
  for (const Value& input : more_inputs()) successor.inputs.push_back(Access::output(input));
  infer(successor);
  Node& added = graph.add(std::move(successor));
  record_successor(node, added);
  return added;
}

}  // namespace engine::internal
