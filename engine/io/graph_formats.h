// The bytes of a GraphDef in each format.
#pragma once

#include <string>
#include <string_view>

#include "engine/graph_files.h"
#include "proto/graph.pb.h"

namespace engine::internal {

// Finds the format from the content. If it is no graph, the message says what it is.
proto::GraphDef parse_graph_def(std::string_view bytes);
proto::GraphDef read_graph_def(const std::string& path);

// Binary for .pb, text for .pbtxt, and otherwise YAML.
GraphFormat format_for(std::string_view path);
std::string serialize(const proto::GraphDef& def, GraphFormat format);
void write_graph_def(const proto::GraphDef& def, const std::string& path);

}  // namespace engine::internal
