// The debugging options of a session.
#pragma once

#include <mutex>
#include <string>
#include <unordered_set>

#include "engine/compiler/source.h"
#include "engine/runtime/observer.h"
#include "engine/runtime/profiler.h"
#include "engine/session.h"

namespace engine::internal {

class Debugger final : public RunObserver {
 public:
  static bool is_needed(const SessionOptions& options);
  Debugger(Graph graph, const SessionOptions& options);

  bool probes(const Node& node) const override;
  void before(const Node& node, std::span<const Tensor> inputs) override;
  void after(const Node& node, std::span<const Tensor> inputs, std::span<const Tensor> outputs) override;
  void after_run(const Source& source);

  Profiler* profiler() { return options_.profile ? &profiler_ : nullptr; }

 private:
  void inspect(const Node& probe, std::span<const Tensor> values);

  const Graph graph_;
  const SessionOptions options_;
  Profiler profiler_;

  std::mutex mutex_;
  std::unordered_set<std::string> reached_prints_;  // By name, since a loop's gradient copies its body.
  size_t nodes_reported_ = 0;
};

}  // namespace engine::internal
