// Adding up the time of each node.
#pragma once

#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "engine/debug.h"
#include "engine/graph/node.h"

namespace engine::internal {

// Thread-safe.
class Profiler {
 public:
  void begin(const Node& step);
  // A step that is not `counted` only takes its time out of the step around it.
  void end(const Node& step, std::span<const Tensor> outputs, bool counted);
  // Slowest first. It then starts again from nothing.
  std::vector<Profile::Node> take();

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, Profile::Node> nodes_;
};

}  // namespace engine::internal
