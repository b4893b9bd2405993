// What eager mode remembers of an op, so that its next call on inputs of the same types and shapes only computes.
#pragma once

#include <memory>
#include <optional>

#include "engine/compiler/direct.h"

namespace engine::internal {

// An op that was inferred and prepared knowing the data of its `const` inputs only.
struct PreparedOp {
  Node inputs;  // Its outputs stand in for the inputs of `node`.
  Node node;
  Node narrow;                         // The origin of `node`, if that computes for a narrower type.
  std::optional<DirectKernel> kernel;  // Empty if the op runs another way.
  // The variables that it was prepared for. It must not keep them in memory, so its handles do not own them.
  std::vector<std::weak_ptr<Object>> variables;
};

// From the calling thread's bounded cache. Null for a node that must be prepared anew each time.
std::shared_ptr<const PreparedOp> prepared_op(const Node& node);

}  // namespace engine::internal
