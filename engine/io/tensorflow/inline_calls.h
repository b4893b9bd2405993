// Laying out called functions in the graph itself, so that their tensors have names.
#pragma once

#include <string>
#include <vector>

#include "proto/graph.pb.h"

namespace engine::internal {

// Replaces each call that `roots` need by the function's nodes. These keep their own names where those are free, the
// first root having first choice, and otherwise go under the call's name. The call's outputs keep their names. Branches
// and loops stay functions, and so does one that uses an op that the engine lacks.
void inline_calls(proto::GraphDef& def, const std::vector<std::string>& roots);

}  // namespace engine::internal
