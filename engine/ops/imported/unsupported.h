// The node that stands for one of a model's that could not be imported. It fails the run that needs it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/graph/op_def.h"

namespace engine::internal {

struct Refusal {
  // The op's name in the model.
  std::string op;
  std::string cause;
  // Whether the engine lacks something, or else the model is wrong.
  bool is_lacking = true;
  // It follows from an earlier one, which left the type or the rank of an input unknown.
  bool is_consequence = false;
};

// Only the types and shapes of `outputs` count.
Values add_unsupported(const Refusal& refusal, const Values& inputs, const std::vector<TensorInfo>& outputs,
                       std::string_view name = {});
// Empty for any other node.
std::optional<Refusal> refusal_of(const Node& node);

}  // namespace engine::internal
