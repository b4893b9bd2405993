// The storage of the variables that a file is saved from or restored to.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/device/variable_state.h"
#include "engine/variables.h"

namespace engine::internal {

class SessionState;

struct StoredVariable {
  Tensor handle;
  bool trainable;
  bool is_master_copy;
  bool is_training_state;

  VariableState& state() const { return object_as<VariableState>(handle); }
};

using StoredVariables = std::map<std::string, StoredVariable>;

// Those `chosen`, or else all but the transient ones, such as a key-value cache.
StoredVariables variables_of(SessionState& session, const std::optional<std::vector<Variable>>& chosen);
StoredVariables variables_of_eager_mode(const std::optional<std::vector<Variable>>& chosen);

inline constexpr std::string_view kNoEagerVariables =
    "eager mode has no variables; for those of a graph, pass the Session";

}  // namespace engine::internal
