// Variables: tensors that a session keeps from run to run.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/operand.h"

namespace engine {

/// The collections that variables join.
inline constexpr std::string_view kGlobalVariables = "variables", kTrainableVariables = "trainable_variables";

/// A variable. Used as an operand, it is read at that point, after the current control dependencies. A read that
/// nothing orders after a write in the same run sees the old value.
class Variable : public Value {
 public:
  Variable() = default;
  /// The variable that `value` stands for: an item of a collection, or an imported variable node's output.
  explicit Variable(const Value& value);

  /// The node's name, without ":0".
  std::string name() const;
  /// The resource that identifies the variable, or the node itself for an imported reference variable.
  Value handle() const;
  /// A new read, after the current control dependencies.
  Value read() const;
  /// The operation that gives the variable its first value.
  Operation initializer() const;
  bool trainable() const;
};

/// The options of `variable`.
struct VariableOptions {
  /// The type of a literal initial value.
  DType dtype = DType::invalid;
  /// Whether optimizers update it by default. Only floating-point variables can be trained.
  bool trainable = true;
};

/// A new variable with the type and shape of `initial_value`, which may depend on other variables.
Variable variable(const Operand& initial_value, std::string_view name = {}, const VariableOptions& options = {});

/// Each changes the variable when it is run, and gives the new value. One with a name may be dropped, since a run can
/// ask for it by that.
Value assign(const Variable& variable, const Operand& value, std::string_view name);
Value assign_add(const Variable& variable, const Operand& delta, std::string_view name);
Value assign_sub(const Variable& variable, const Operand& delta, std::string_view name);
ENGINE_MUST_RUN inline Value assign(const Variable& variable, const Operand& value) {
  return assign(variable, value, "");
}
ENGINE_MUST_RUN inline Value assign_add(const Variable& variable, const Operand& delta) {
  return assign_add(variable, delta, "");
}
ENGINE_MUST_RUN inline Value assign_sub(const Variable& variable, const Operand& delta) {
  return assign_sub(variable, delta, "");
}

/// The variables of the default graph, or those in the name scope `scope`, in the order in which they were made.
std::vector<Variable> global_variables(std::string_view scope = {});
std::vector<Variable> trainable_variables(std::string_view scope = {});

/// An operation that initializes `variables`, or all those of the default graph.
ENGINE_MUST_RUN Operation variables_initializer(const std::vector<Variable>& variables,
                                                std::source_location where = ENGINE_CALLER);
ENGINE_MUST_RUN Operation global_variables_initializer(std::source_location where = ENGINE_CALLER);

}  // namespace engine
