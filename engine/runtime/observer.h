// Watching a run, for debugging and profiling.
#pragma once

#include <span>

#include "engine/graph/node.h"

namespace engine::internal {

// Called around each step, on the thread that runs it. The node is the compiler's: `node.source()` is the user's, and
// one of those may take several steps, or none. The steps of a branch or a loop, and of a node that waited for run-time
// shapes, come inside that node's own step. The tensors are valid only during the call. What is thrown ends the run.
class RunObserver {
 public:
  virtual ~RunObserver() = default;
  virtual void before(const Node& node, std::span<const Tensor> inputs) = 0;
  virtual void after(const Node& node, std::span<const Tensor> inputs, std::span<const Tensor> outputs) = 0;
  // Whether a node of the user's gets a probe, which shows all its inputs and outputs whatever the compiler made of it.
  virtual bool probes(const Node& node) const = 0;
};

}  // namespace engine::internal
