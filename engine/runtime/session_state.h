// What is behind a Session.
#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "engine/runtime/environment.h"
#include "engine/runtime/program.h"
#include "engine/session.h"

namespace engine::internal {

class SessionState {
 public:
  SessionState(Graph graph, const SessionOptions& options);

  static SessionState& of(const Session& session) { return *session.state_; }

  const Graph& graph() const { return graph_; }
  Environment& environment() { return environment_; }

  // From a bounded cache, so that repeating a run does not repeat its compilation.
  std::shared_ptr<Program> program_for(Subgraph subgraph);

  // Runs that write variables hold this, so each is one step with respect to the others. Readers never wait for it.
  std::recursive_mutex& writer_mutex() { return writer_mutex_; }

 private:
  void place(const Source& source) const;

  const Graph graph_;
  const SessionOptions options_;
  Environment environment_;
  std::recursive_mutex writer_mutex_;
  std::mutex cache_mutex_;
  std::list<std::pair<Subgraph, std::shared_ptr<Program>>> programs_;  // The most recently used first.
};

}  // namespace engine::internal
