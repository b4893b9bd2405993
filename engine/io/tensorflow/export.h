// A graph as a GraphDef.
#pragma once

#include <string>
#include <vector>

#include "engine/graph.h"
#include "proto/graph.pb.h"

namespace engine::internal {

struct ExportedGraph {
  proto::GraphDef def;
  // The ops of nodes built here that TensorFlow lacks, sorted.
  std::vector<std::string> foreign_ops;
};

// Imported nodes and functions come out as they came in. The others get every attribute that TensorFlow needs.
ExportedGraph export_graph(const Graph& graph);

}  // namespace engine::internal
