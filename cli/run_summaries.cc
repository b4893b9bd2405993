// Finding a graph's summaries, and leaving out those that would fail or disturb a run.
#include "cli/run_summaries.h"

#include <algorithm>
#include <iostream>
#include <unordered_set>

#include "engine/core/names.h"
#include "engine/graph/build.h"
#include "engine/graph/nested_nodes.h"
#include "engine/graph/subgraph.h"
#include "engine/graph/traits.h"

namespace engine::cli {
namespace {

using namespace internal;

// TensorFlow 2 puts the write in a branch if it is not for every step.
bool is_write(const Operation& operation) {
  return std::ranges::any_of(nested_nodes(Access::node(operation)),
                             [](const Node* node) { return has_trait(*node, Trait::writes_summary); });
}

// An op that the engine lacks, in `node` itself or in the functions that it runs.
const Node* missing_op_in(const Node& node) {
  const std::vector<const Node*> nodes = nested_nodes(node);
  const auto found = std::ranges::find(nodes, nullptr, &Node::def);
  return found != nodes.end() ? *found : nullptr;
}

// Why `root` cannot run, or nothing.
std::string obstacle(const Operation& root, const std::vector<Output>& feeds,
                     const std::unordered_set<const Node*>& running) {
  for (const Node* node : prune({.feeds = feeds, .targets = {&Access::node(root)}})) {
    if (running.contains(node)) continue;
    if (const Node* lack = missing_op_in(*node)) return text("it needs the op {}, which the engine lacks", lack->type);
    if (has_trait(*node, Trait::placeholder) && node->inputs.empty()) return text("'{}' is not fed", node->name);
    if (node->effect == Effect::writes_variables)
      return text("it would run '{}', which changes a variable", node->name);
  }
  return "";
}

}  // namespace

bool is_summary(const Value& value) {
  const Node& node = *Access::output(value).node;
  // Of an op that the engine lacks, only the name is known.
  return node.def != nullptr ? has_trait(node, Trait::summary) : node.type.find("Summary") != std::string::npos;
}

Summaries summaries_for(const Graph& graph, const std::vector<Value>& fed, const std::vector<Operation>& roots) {
  Subgraph run = {.feeds = to_outputs(fed)};
  for (const Operation& root : roots) run.targets.push_back(&Access::node(root));
  const std::vector<Node*> nodes = prune(run);
  const std::unordered_set<const Node*> running(nodes.begin(), nodes.end());

  const std::vector<Operation> operations = graph.operations();
  // A summary in a TensorFlow 1 branch is fetched where the branches meet.
  std::unordered_set<const Node*> in_branches;
  std::vector<Operation> found;
  for (const Operation& operation : operations) {
    if (operation.type() != "Merge") continue;
    const size_t before = in_branches.size();
    for (const Value& input : operation.inputs()) {
      if (is_summary(input)) in_branches.insert(&Access::node(input));
    }
    if (in_branches.size() > before) found.push_back(operation);
  }
  for (const Operation& operation : operations) {
    const bool makes_summary = !operation.outputs().empty() && is_summary(operation.output()) &&
                               operation.type() != "MergeSummary" && !in_branches.contains(&Access::node(operation));
    if (makes_summary || is_write(operation)) found.push_back(operation);
  }

  Summaries summaries;
  for (const Operation& operation : found) {
    if (const std::string reason = obstacle(operation, run.feeds, running); !reason.empty()) {
      std::cerr << printable(text("warning: the summary '{}' is left out: {}", operation.name(), reason)) << '\n';
    } else if (is_write(operation)) {
      summaries.writes.push_back(operation);
    } else {
      summaries.values.push_back(operation.output());
    }
  }
  return summaries;
}

}  // namespace engine::cli
