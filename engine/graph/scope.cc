// The thread's building state, and the scopes that change it.
#include <cstring>
#include <mutex>
#include <utility>

#include "engine/eager.h"
#include "engine/graph/build.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/operand_types.h"

namespace engine {
namespace internal {
namespace {

thread_local BuildContext current_context;
thread_local std::source_location current_call_site;

struct ProcessGraph {
  std::mutex mutex;
  Graph graph;
};

ProcessGraph& process_graph() {
  static ProcessGraph instance;
  return instance;
}

}  // namespace

void note_call_site(std::source_location where) {
  // An operand made by emplace_back() and the like is constructed inside the standard library's headers.
  if (where.line() > 0 && std::strstr(where.file_name(), "/include/c++/") == nullptr) current_call_site = where;
}

std::source_location last_call_site() { return current_call_site; }

void rethrow_at_call_site() {
  try {
    throw;
  } catch (const Error& error) {
    if (!error.site().op.empty() || !error.site().file.empty() || current_call_site.line() == 0) throw;
    throw Error(error.code(), error.cause(),
                {.file = current_call_site.file_name(), .line = static_cast<int>(current_call_site.line())});
  }
}

const BuildContext& build_context() { return current_context; }

Scope enter(BuildContext context) { return Access::scope(std::move(context)); }

Scope scope_of(const Value& value, std::string_view name) {
  BuildContext context = current_context;
  GraphData* graph = value.has_value() ? Access::output(value).node->graph : nullptr;
  if (graph != nullptr && !(context.graph && context.graph->capture)) {
    context.graph = graph->shared_from_this();
    context.eager = false;
  }
  if (name.ends_with('/')) {
    context.name_prefix = name == "/" ? "" : name;
  } else if (!name.empty() && context.origin == nullptr) {
    context.name_prefix += name;
    if (!context.eager) {
      const Graph owner = context.graph ? Access::graph(*context.graph) : get_default_graph();
      context.name_prefix = Access::data(owner).unique_name(context.name_prefix);
    }
    context.name_prefix += '/';
  }
  return enter(std::move(context));
}

}  // namespace internal

using internal::Access;
using internal::BuildContext;
using internal::current_context;

Scope::Scope(BuildContext entered)
    : outer_(std::make_unique<BuildContext>(std::exchange(current_context, std::move(entered)))) {}

Scope::~Scope() { current_context = std::move(*outer_); }

Scope Graph::as_default() const {
  BuildContext context = current_context;
  // Names and dependencies of another graph mean nothing in this one.
  if (*this != get_default_graph()) context = {.device = context.device};
  context.graph = data_;
  context.eager = false;
  return enter(std::move(context));
}

Graph get_default_graph() {
  if (current_context.graph) return Access::graph(*current_context.graph);
  const std::lock_guard guard(internal::process_graph().mutex);
  return internal::process_graph().graph;
}

void reset_default_graph() {
  if (current_context.graph) {
    internal::fail(ErrorCode::failed_precondition, "reset_default_graph() has no effect inside Graph::as_default()");
  }
  const std::lock_guard guard(internal::process_graph().mutex);
  internal::process_graph().graph = Graph();
}

Graph program(const std::function<void()>& build, const Graph& graph) {
  const Scope scope = graph.as_default();
  build();
  return graph;
}

void enable_eager_execution() { current_context.eager = true; }

void disable_eager_execution() { current_context.eager = false; }

bool executing_eagerly() { return current_context.eager; }

Scope name_scope(std::string_view name) { return internal::scope_of(Value(), name); }

Scope control_dependencies(const std::vector<Operation>& operations) {
  BuildContext context = current_context;
  for (const Operation& operation : operations) {
    // What was built in eager mode has run already.
    if (Access::node(operation).graph != nullptr) context.control_inputs.push_back(operation);
  }
  return enter(std::move(context));
}

Scope device(std::string_view name) {
  BuildContext context = current_context;
  context.device = name;
  return enter(std::move(context));
}

Scope colocate_with(const Operation& operation) { return device(operation.device()); }

}  // namespace engine
