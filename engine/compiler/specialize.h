// From a subgraph to a straight-line program for given feed shapes.
#pragma once

#include <functional>
#include <memory>
#include <span>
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
};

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

}  // namespace engine::internal
