// Counts the times that a session's weights were set afresh, after which the ranks of a job may hold different ones.
#pragma once

#include <atomic>
#include <memory>

#include "engine/device/kernel.h"
#include "engine/graph/subgraph.h"

namespace engine::internal {

struct WeightResets : Object {
  static std::shared_ptr<WeightResets> of(Runtime& runtime);

  std::atomic<int64_t> count = 0;
};

// Whether a target is the initializer of a trainable variable, or a group with one in it.
bool initializes_weights(const Subgraph& subgraph);

}  // namespace engine::internal
