// Groups the nodes that wait for run-time shapes, so that each group is specialized and fused as a whole.
#pragma once

#include <string_view>
#include <vector>

#include "engine/compiler/specialize.h"

namespace engine::internal {

inline constexpr std::string_view kRegion = "_Region";

// What a node of that op computes. Its nodes are in the graph, but not in the program's order.
struct Region : Object {
  static constexpr std::string_view kKind = "a region";
  static const Region& of(const Node& node) { return object_as<Region>(node.attr<Tensor>("region")); }

  // Whether the two compute the same, as the layers of a model do.
  bool is_like(const Region& other) const;

  std::vector<Output> arguments, results;
  std::vector<Node*> nodes;
  std::vector<Node*> targets;  // Nothing reads these.
};

// Once its arguments have arrived all the shapes in a region are known, save those that its last node gives.
void outline_regions(Specialized& program, const KernelTable& kernels);

// Whether the node must wait for run-time shapes or values.
bool is_waiting(const Node& node, const KernelTable& kernels);

}  // namespace engine::internal
