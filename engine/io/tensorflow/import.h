// Adding a GraphDef to a graph.
#pragma once

#include <memory>
#include <vector>

#include "engine/graph/function.h"
#include "engine/graph_files.h"
#include "proto/graph.pb.h"

namespace engine::internal {

// A graph keeps each file that was imported, as renamed. Export copies from it, which is why nothing is lost, and
// constants point into it, so it costs little memory.
struct ImportedFile {
  std::shared_ptr<const proto::GraphDef> def;
  std::vector<Node*> nodes;  // One for each of def->node().
  std::vector<std::shared_ptr<const Function>> functions;
};

// An extension of GraphData.
struct ImportedFiles : std::vector<ImportedFile> {};

Graph import_graph(proto::GraphDef def, const ImportOptions& options = {});

// The name that a node or tensor of the file gets.
std::string with_prefix(std::string_view prefix, std::string_view name);

}  // namespace engine::internal
