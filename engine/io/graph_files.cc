// Graphs in files.
#include "engine/graph_files.h"

#include "engine/core/files.h"
#include "engine/io/graph_formats.h"
#include "engine/io/tensorflow/export.h"
#include "engine/io/tensorflow/import.h"

namespace engine {

Graph import_graph_def(std::string_view bytes, const ImportOptions& options) {
  return internal::import_graph(internal::parse_graph_def(bytes), options);
}

Graph read_file(const std::string& path, const ImportOptions& options) {
  proto::GraphDef def = internal::read_graph_def(path);
  Graph graph;
  internal::about(path, [&] { graph = internal::import_graph(std::move(def), options); });
  return graph;
}

std::string as_graph_def(const Graph& graph, GraphFormat format) {
  return internal::serialize(internal::export_graph(graph).def, format);
}

std::vector<std::string> write_graph(const Graph& graph, const std::string& path) {
  internal::ExportedGraph exported = internal::export_graph(graph);
  internal::write_graph_def(exported.def, path);
  return std::move(exported.foreign_ops);
}

}  // namespace engine
