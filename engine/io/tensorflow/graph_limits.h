// Refusing a GraphDef that would grow too large, before any of it is built.
#pragma once

#include <string_view>

#include "proto/graph.pb.h"

namespace engine::internal {

// Fails if a call to `function` from inside `depth` others is too deep.
void check_call_depth(size_t depth, std::string_view function);

// Counts the nodes, those of a function once for each use as the compiler copies them, and the bytes that constants
// take once their repeated elements are written out. Checks the depth of calls too.
void check_graph_limits(const proto::GraphDef& def);

}  // namespace engine::internal
