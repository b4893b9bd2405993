// The second computation of what recompute_grad() has marked.
#pragma once

#include <map>
#include <string>

#include "engine/ops/autodiff/replay.h"

namespace engine::internal {

// Serves one backward pass.
class Recomputation {
 public:
  // The node whose inputs and outputs the gradient rule of `node` should read: itself, or a copy that is computed once
  // `gradient` has arrived.
  const Node& stand_in(Node& node, const Value& gradient, const Substitution& replace);
  bool has_copies() const { return !regions_.empty(); }

 private:
  std::map<std::string, Replay> regions_;
};

}  // namespace engine::internal
