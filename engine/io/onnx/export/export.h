// What `write_graph` does for the name of an ONNX file.
#pragma once

#include <string>

#include "engine/graph.h"

namespace engine::internal::onnx_export {

// The variables get the values that were imported with them. Fails if they have none, or if the graph trains them.
void write_graph_as_onnx(const Graph& graph, const std::string& path);

}  // namespace engine::internal::onnx_export
