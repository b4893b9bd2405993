// The bytes of a GraphDef in each format.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/graph_files.h"
#include "proto/graph.pb.h"

namespace engine::internal {

// Finds the format from the content. If it is no graph, the message says what it is.
proto::GraphDef parse_graph_def(std::string_view bytes);
proto::GraphDef read_graph_def(const std::string& path);

// The format that the end of the name asks for, in either case.
std::optional<GraphFormat> named_format(std::string_view path);
std::string serialize(const proto::GraphDef& def, GraphFormat format);
// YAML if the name asks for no format. Fails if it is another format's.
void write_graph_def(const proto::GraphDef& def, const std::string& path);

}  // namespace engine::internal
