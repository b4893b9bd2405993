// What is behind a Session.
#pragma once

#include <memory>
#include <mutex>
#include <random>
#include <unordered_set>
#include <vector>

#include "engine/device/timeline.h"
#include "engine/runtime/debugger.h"
#include "engine/runtime/environment.h"
#include "engine/runtime/plan_cache.h"
#include "engine/session.h"

namespace engine::internal {

class SessionState {
 public:
  // With a `parent`, the variables and all other state are the parent's.
  SessionState(Graph graph, const SessionOptions& options, const std::shared_ptr<SessionState>& parent = nullptr);

  static SessionState& of(const Session& session) { return *session.state_; }

  const Graph& graph() const { return graph_; }
  Environment& environment() { return environment_; }
  // Of the device that nodes run on unless they ask for another.
  std::string device_name() const;
  // Null unless a debugging option is set.
  Debugger* debugger() const { return debugger_.get(); }

  // From a bounded cache, so that repeating a run does not repeat its compilation.
  std::shared_ptr<PlanCache> plans_for(Subgraph subgraph);

  // Whatever writes variables locks this, so that each is one step with respect to the others.
  Timeline& timeline() { return *timeline_; }

 private:
  void place(const Source& source);
  void open_devices_of(const Node& node, std::unordered_set<const Function*>& seen);
  void open_device(std::string_view name);

  const Graph graph_;
  const SessionOptions options_;
  const std::shared_ptr<SessionState> root_;  // Null if this is the first session on its variables.
  Environment environment_;
  const std::shared_ptr<Timeline> timeline_ = Timeline::of(environment_);
  std::shared_ptr<Debugger> debugger_;
  std::mutex device_mutex_, cache_mutex_;
  std::vector<std::pair<Subgraph, std::shared_ptr<PlanCache>>> caches_;
  std::minstd_rand victims_;
};

}  // namespace engine::internal
