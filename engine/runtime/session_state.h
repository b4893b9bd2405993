// What is behind a Session.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <unordered_set>

#include "engine/runtime/debugger.h"
#include "engine/runtime/environment.h"
#include "engine/runtime/program.h"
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
  std::shared_ptr<Program> program_for(Subgraph subgraph);

  // Runs that write variables hold this, so each is one step with respect to the others. Readers never wait for it.
  std::recursive_mutex& writer_mutex() { return root_ ? root_->writer_mutex_ : writer_mutex_; }

 private:
  void place(const Source& source);
  void open_devices_of(const Node& node, std::unordered_set<const Function*>& seen);
  void open_device(std::string_view name);

  const Graph graph_;
  const SessionOptions options_;
  const std::shared_ptr<SessionState> root_;  // Null if this is the first session on its variables.
  Environment environment_;
  std::shared_ptr<Debugger> debugger_;
  std::recursive_mutex writer_mutex_;
  std::mutex device_mutex_, cache_mutex_;
  std::list<std::pair<Subgraph, std::shared_ptr<Program>>> programs_;  // The most recently used first.
};

}  // namespace engine::internal
