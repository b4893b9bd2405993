// Numeric checks, breakpoints and the report of unreached prints.
#include "engine/runtime/debugger.h"

#include <algorithm>
#include <iostream>

#include "engine/compiler/specialize.h"
#include "engine/core/names.h"
#include "engine/device/variable_state.h"
#include "engine/graph/build.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/nested_nodes.h"
#include "engine/graph/traits.h"
#include "engine/runtime/numerics.h"

namespace engine::internal {
namespace {

bool is_print(const Node& node) { return has_trait(node, Trait::prints); }

bool stops_at(const Breakpoint& breakpoint, const Node& node) {
  return !breakpoint.operation.has_value() || &Access::node(breakpoint.operation) == &node;
}

// No one expects such a run to reach the model's prints.
bool only_initializes(const Source& source) {
  const auto writes = [](const Node* node) { return node->effect == Effect::writes_variables; };
  const auto trains = [&](const Node* node) {
    const bool is_assignment = node->imported && (node->type == "Assign" || node->type == "AssignVariableOp");
    return writes(node) && !is_assignment && node->find_attr(kInitializerMark) == nullptr;
  };
  const auto has_outputs = [](const Node* node) { return !node->outputs.empty() && node->effect < Effect::visible; };
  return source.subgraph.fetches.empty() && std::ranges::none_of(source.order, trains) &&
         std::ranges::none_of(source.subgraph.targets, has_outputs);
}

}  // namespace

bool Debugger::is_needed(const SessionOptions& options) {
  return options.check_numerics || options.report_unreached_prints || options.profile || !options.breakpoints.empty();
}

Debugger::Debugger(Graph graph, const SessionOptions& options) : graph_(std::move(graph)), options_(options) {
  for (const Breakpoint& breakpoint : options.breakpoints) {
    require(static_cast<bool>(breakpoint.callback), "a breakpoint has no callback");
  }
}

bool Debugger::probes(const Node& node) const {
  return options_.check_numerics ||
         std::ranges::any_of(options_.breakpoints, [&](const Breakpoint& point) { return stops_at(point, node); });
}

void Debugger::before(const Node& node, std::span<const Tensor> inputs) {
  if (options_.profile) profiler_.begin(node);
  if (node.type == kProbe) inspect(node, inputs);
}

void Debugger::after(const Node& node, std::span<const Tensor> /*inputs*/, std::span<const Tensor> outputs) {
  if (options_.profile) profiler_.end(node, outputs, node.type != kProbe);
  if (options_.report_unreached_prints && is_print(node)) {
    const std::lock_guard guard(mutex_);
    reached_prints_.insert(node.source().name);
  }
}

void Debugger::inspect(const Node& probe, std::span<const Tensor> values) {
  const Node& node = probe.source();
  const bool fed = find_attr(probe.attrs, "fed") != nullptr;
  const size_t input_count = fed ? 0 : std::min(node.inputs.size(), values.size());
  std::vector<Tensor> shown(values.begin(), values.end()), written;
  for (size_t i = 0; i < shown.size(); ++i) {
    auto* variable = dynamic_cast<VariableState*>(object_in(shown[i]));
    if (variable == nullptr) continue;
    shown[i] = variable->is_initialized() ? variable->read() : Tensor();
    if (i < input_count && node.effect == Effect::writes_variables) written.push_back(shown[i]);
  }
  const std::span<const Tensor> inputs = std::span(shown).first(input_count);
  for (const Breakpoint& breakpoint : options_.breakpoints) {
    if (!stops_at(breakpoint, node)) continue;
    breakpoint.callback(Access::operation(const_cast<Node&>(node)), inputs, std::span(shown).subspan(input_count));
  }
  if (!options_.check_numerics) return;
  if (fed) return check_feed_numerics(values[0]);
  // Handles are left as they are here: a variable is checked where it is written or read.
  check_node_numerics(node, inputs, values.subspan(input_count), written);
}

void Debugger::after_run(const Source& source) {
  if (!options_.report_unreached_prints) return;
  const GraphData& graph = Access::data(graph_);
  const std::lock_guard guard(mutex_);
  if (nodes_reported_ == graph.size() || only_initializes(source)) return;
  const std::vector<Node*> nodes = graph.nodes(nodes_reported_);
  nodes_reported_ += nodes.size();
  for (const Node* node : nodes) {
    for (const Node* print : nested_nodes(*node)) {
      if (!is_print(*print) || !reached_prints_.insert(print->name).second) continue;
      const auto& where = print->location;
      std::cerr << text("warning: the print '{}'{} did not run: {}\n", printable(print->name),
                        where.line() > 0 ? text(" at {}:{}", where.file_name(), where.line()) : "",
                        print == node ? "nothing that was run uses its result"
                                      : "its branch or loop did not run, or does not use its result");
    }
  }
}

}  // namespace engine::internal
