// TensorFlow 1's control flow, turned into If, While and tensor lists. The user's nodes never change.
#pragma once

#include <memory>
#include <optional>

#include "engine/graph/subgraph.h"

namespace engine::internal {

// Whether the op is Switch, Merge, Enter or one of their kin, or works on a TensorArray.
bool is_legacy_control_flow(const Node& node);

struct Structured {
  std::shared_ptr<GraphData> graph;  // Its nodes cite the original ones, which must outlive it.
  Subgraph subgraph;
};

// For the compiler: a copy of `subgraph` without such ops, and with the replacements that the run calls for (see
// replacements.h). Empty if it would be no different.
std::optional<Structured> structure_control_flow(GraphData& graph, const Subgraph& subgraph);

// For gradients: adds to `graph` the structured form of such ops as `values` depend on, as their replacements.
void add_structured_replacements(GraphData& graph, const std::vector<Output>& values);

}  // namespace engine::internal
