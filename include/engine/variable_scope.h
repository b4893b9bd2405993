// Variables that are found by name, so that one function can build a model several times over the same weights.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/initializers.h"
#include "engine/variables.h"

namespace engine {

/// What `get_variable` does.
enum class Reuse {
  inherit,    ///< As in the enclosing scope. Outside all scopes it creates the variable, and fails if it exists.
  existing,   ///< Gives the variable, and fails if it does not exist.
  automatic,  ///< Gives the variable, after creating it if need be.
};

/// What a scope sets for the variables in it. Whatever is left out is inherited.
struct VariableScopeOptions {
  Reuse reuse = Reuse::inherit;
  Initializer initializer = {};
  DType dtype = DType::invalid;
};

/// A scope's full name, such as "model/dense", and the settings in force in it.
struct VariableScope {
  std::string name;
  VariableScopeOptions options;
};

/// Keeps the calling thread in a variable scope until it is destroyed.
class [[nodiscard]] VariableScopeGuard {
 public:
  VariableScopeGuard(const VariableScopeGuard&) = delete;
  VariableScopeGuard& operator=(const VariableScopeGuard&) = delete;
  ~VariableScopeGuard();

 private:
  friend VariableScopeGuard variable_scope(std::string_view name, const VariableScopeOptions& options);
  friend VariableScopeGuard variable_scope(const VariableScope& scope, const VariableScopeOptions& options);
  VariableScopeGuard(VariableScope entered, std::string_view op_scope);

  Scope names_;
  VariableScope outer_;
};

/// Prefixes the names of `get_variable` with "name/", never adding "_1", and opens a name scope for other operations.
VariableScopeGuard variable_scope(std::string_view name, const VariableScopeOptions& options = {});
/// Goes back into a scope that `get_variable_scope` gave, wherever the thread is now.
VariableScopeGuard variable_scope(const VariableScope& scope, const VariableScopeOptions& options = {});
/// The innermost variable scope of the calling thread.
VariableScope get_variable_scope();

/// The options of `get_variable`.
struct GetVariableOptions {
  /// By default the scope's, or float32.
  DType dtype = DType::invalid;
  /// By default the scope's, or else Glorot uniform for floats and zeros for other types.
  Initializer initializer = {};
  bool trainable = true;
};

/// Creates or finds, as the scope's `reuse` says, the default graph's variable of this name in the variable scope.
/// A new variable needs a fully known shape; an existing one must fit the shape and type that are given.
Variable get_variable(std::string_view name, const Shape& shape = Shape::unknown(),
                      const GetVariableOptions& options = {}, std::source_location where = ENGINE_CALLER);

}  // namespace engine
