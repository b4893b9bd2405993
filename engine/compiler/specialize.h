// From a subgraph to a straight-line program for given feed shapes.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "engine/compiler/passes.h"
#include "engine/compiler/source.h"
#include "engine/device/kernel.h"

namespace engine::internal {

// A copy of the source in which shapes are as static as they can be, constants are folded, common subexpressions are
// merged, calls are inlined, and every node is a view, has a kernel, or must wait for run-time shapes. Its order stands
// in for control edges. An output whose TensorInfo has a value is a constant, whatever its node.
struct Specialized {
  std::shared_ptr<GraphData> graph;
  std::vector<Output> feeds;
  std::vector<Node*> nodes;
  std::vector<Output> fetches;
  std::vector<Output> demanded;  // Computed though nothing may read them: the outputs of targets.
};

// Keeps the nodes that have a visible effect, and those that they, the fetches and the targets need.
void drop_dead_nodes(Specialized& program);

// A probe is a node that computes nothing. It follows a node of the user's, which is its origin, and takes that node's
// inputs and then its outputs, so a debugger sees them though the node was folded, merged or lowered. The probe of a
// feed takes only that, and has the attribute "fed".
inline constexpr std::string_view kProbe = "_Probe";

struct Probes {
  std::function<bool(const Node&)> wanted;
  bool feeds = false;
};

// `feeds` has the type and shape of each feed, and the value of those to compile in.
Specialized specialize(const Source& source, std::span<const TensorInfo> feeds, const KernelTable& kernels,
                       Runtime& runtime, const Passes& passes, const Probes& probes = {});

// A node without inputs, attributes or outputs, which is not inferred.
Node& add_bare_node(GraphData& graph, const OpDef& op, const Node& origin);

class Sizes;

// What each value of a source became.
using Copies = std::unordered_map<Output, Output>;

// The same copy as the start of the first stage, for feeds whose shapes may be partly unknown. It fills in `sizes` and
// uses it to merge shape arithmetic. Lowering and the folding of large constants are left until rules have run.
Specialized copy_for_rules(const Source& source, std::span<const TensorInfo> feeds, const KernelTable& kernels,
                           Runtime& runtime, const Passes& passes, Sizes& sizes, Copies& copies);

}  // namespace engine::internal
