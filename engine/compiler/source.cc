// Pruning and ordering for the compiler.
#include "engine/compiler/source.h"

#include "engine/device/state_prefix.h"
#include "engine/graph/graph_data.h"
#include "engine/ops/control/legacy.h"

namespace engine::internal {

Source::Source(std::shared_ptr<GraphData> owner, Subgraph part) : graph(std::move(owner)), subgraph(std::move(part)) {
  const auto guard = graph->lock();
  if (auto rewritten = structure_control_flow(*graph, subgraph)) {
    structured = std::move(rewritten->graph);
    subgraph = std::move(rewritten->subgraph);
  }
  order = schedule(subgraph);
}

Source::Source(const Function& function)
    : Source(function.body, {function.arguments, function.results, function.control_results}) {
  const auto guard = function.body->lock();
  std::string& prefix = function.body->extension<StatePrefix>().text;
  if (prefix.empty()) prefix = function.name + '/';
}

bool Source::is_compiled() const { return graph->folds_all_constants; }

}  // namespace engine::internal
