// Variable scopes, and each graph's store of the variables that get_variable made.
#include "engine/variable_scope.h"

#include <map>
#include <utility>

#include "engine/core/names.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/enclosing_graph.h"

namespace engine {

using namespace internal;

namespace {

thread_local VariableScope current_scope;

struct VariableStore {
  std::map<std::string, Output> symbolic;
  // These belong to no graph, so nothing else keeps them alive.
  std::map<std::string, Variable> eager;
};

std::string joined(const std::string& scope, std::string_view name) {
  return scope.empty() || name.empty() ? scope + std::string(name) : text("{}/{}", scope, name);
}

VariableScope with_options(VariableScope scope, const VariableScopeOptions& options) {
  if (options.reuse != Reuse::inherit) scope.options.reuse = options.reuse;
  if (options.initializer) scope.options.initializer = options.initializer;
  if (options.dtype != DType::invalid) scope.options.dtype = options.dtype;
  return scope;
}

Variable find_variable(const VariableStore& store, const std::string& name) {
  if (build_context().eager) return store.eager.contains(name) ? store.eager.at(name) : Variable();
  return store.symbolic.contains(name) ? Variable(Access::value(store.symbolic.at(name))) : Variable();
}

[[noreturn]] void fail_on_missing(const VariableStore& store, const std::string& name) {
  std::vector<std::string_view> names;
  for (const auto& entry : store.symbolic) names.push_back(entry.first);
  for (const auto& entry : store.eager) names.push_back(entry.first);
  fail(ErrorCode::not_found, "get_variable has made no variable '{}' to reuse{}", name, suggest_names(name, names));
}

void check_reusable(const Variable& found, const std::string& name, const Shape& shape, DType dtype) {
  if (current_scope.options.reuse == Reuse::inherit) {
    fail(ErrorCode::already_exists, "the variable '{}' exists already; to share it, set `reuse` in its variable_scope",
         name);
  }
  require(shape.is_compatible_with(found.shape()), "the variable '{}' has shape {}, not {}", name, found.shape(),
          shape);
  require(dtype == DType::invalid || dtype == found.dtype(), "the variable '{}' has type {}, not {}", name,
          found.dtype(), dtype);
}

Variable create_variable(const Graph& graph, const std::string& name, const Shape& shape, DType dtype,
                         const GetVariableOptions& options) {
  require(shape.is_fully_defined(), "the new variable '{}' needs a fully known shape, not {}", name, shape);
  Initializer initializer = options.initializer ? options.initializer : current_scope.options.initializer;
  if (!initializer) initializer = is_floating(dtype) ? glorot_uniform_initializer() : zeros_initializer();

  // A variable stands outside any name scope, control dependency, branch or loop.
  const Scope outside = enter({.graph = Access::data(graph).shared_from_this(),
                               .device = build_context().device,
                               .eager = build_context().eager});
  const Value initial = [&] {
    const Scope names = name_scope(name + "/Initializer");
    return initializer(shape, dtype);
  }();
  require(initial.dtype() == dtype && initial.shape().is_compatible_with(shape),
          "the initializer of '{}' gave {} {}, not {} {}", name, initial.dtype(), initial.shape(), dtype, shape);
  return variable(initial.shape() == shape ? initial : ensure_shape(initial, shape), name,
                  {.trainable = options.trainable});
}

}  // namespace

VariableScopeGuard::VariableScopeGuard(VariableScope entered, std::string_view op_scope)
    : names_(name_scope(op_scope)), outer_(std::exchange(current_scope, std::move(entered))) {}

VariableScopeGuard::~VariableScopeGuard() { current_scope = std::move(outer_); }

VariableScopeGuard variable_scope(std::string_view name, const VariableScopeOptions& options) {
  require(!name.ends_with('/'), "the name of a variable scope cannot end in '/', but is '{}'", name);
  return {with_options({joined(current_scope.name, name), current_scope.options}, options), name};
}

VariableScopeGuard variable_scope(const VariableScope& scope, const VariableScopeOptions& options) {
  return {with_options(scope, options), std::string_view(scope.name).substr(scope.name.rfind('/') + 1)};
}

VariableScope get_variable_scope() { return current_scope; }

Variable get_variable(std::string_view name, const Shape& shape, const GetVariableOptions& options,
                      std::source_location where) {
  note_call_site(where);
  return at_call_site([&] {
    require(!name.empty() && !name.ends_with('/'), "'{}' is no name for a variable", name);
    const std::string full_name = joined(current_scope.name, name);
    const DType dtype = options.dtype != DType::invalid ? options.dtype : current_scope.options.dtype;
    const Graph graph = outermost_graph();
    const auto guard = Access::data(graph).lock();
    VariableStore& store = Access::data(graph).extension<VariableStore>();
    if (Variable found = find_variable(store, full_name); found.has_value()) {
      check_reusable(found, full_name, shape, dtype);
      return found;
    }
    if (current_scope.options.reuse == Reuse::existing) fail_on_missing(store, full_name);
    Variable made = create_variable(graph, full_name, shape, dtype != DType::invalid ? dtype : float32, options);
    if (build_context().eager) {
      store.eager.emplace(full_name, made);
    } else {
      store.symbolic.emplace(full_name, Access::output(made));
    }
    return made;
  });
}

}  // namespace engine
