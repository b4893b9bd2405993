// Giving every rank the variables of rank 0, after checking that all have the same model.
#pragma once

#include <string>
#include <vector>

#include "engine/graph.h"

namespace engine::internal {

// An operation that does so before anything else in a run: in its first one, and in the next after the session's
// weights were initialized or restored. `model` has further clauses of an Intent.
Operation broadcast_variables_op(const std::vector<std::string>& model);

void broadcast_eager_variables();

}  // namespace engine::internal
