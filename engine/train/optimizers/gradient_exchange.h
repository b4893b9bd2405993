// What a distributed optimizer does to gradients between computing and applying them.
#pragma once

#include <vector>

#include "engine/optimizers.h"

namespace engine::internal {

class GradientExchange {
 public:
  virtual ~GradientExchange() = default;

  // Gives the gradients that all ranks agree on. Without the `loss` that they were just computed from, they may have
  // come from here, and then pass unchanged.
  virtual std::vector<train::GradientAndVariable> exchange(std::vector<train::GradientAndVariable> pairs,
                                                           const Value& loss) = 0;
};

}  // namespace engine::internal
