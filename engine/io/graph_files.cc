// Graphs in files.
#include "engine/graph_files.h"

#include "engine/core/files.h"
#include "engine/io/foreign_files.h"
#include "engine/io/graph_formats.h"
#include "engine/io/onnx/export/export.h"
#include "engine/io/onnx/import.h"
#include "engine/io/onnx/model_file.h"
#include "engine/io/tensorflow/export.h"
#include "engine/io/tensorflow/import.h"

namespace engine {

Graph import_graph_def(std::string_view bytes, const ImportOptions& options) {
  if (internal::onnx::is_onnx(bytes)) {
    return internal::onnx::import_model(
        std::make_shared<internal::onnx::ModelFile>(internal::MappedFile{bytes, {}}, ""), options);
  }
  return internal::import_graph(internal::parse_graph_def(bytes), options);
}

Graph read_file(const std::string& path, const ImportOptions& options) {
  Graph graph;
  if (const auto model = internal::onnx::open_model(path)) {
    internal::about(path, [&] { graph = internal::onnx::import_model(model, options); });
    return graph;
  }
  proto::GraphDef def = internal::read_graph_def(path);
  internal::about(path, [&] { graph = internal::import_graph(std::move(def), options); });
  return graph;
}

std::string as_graph_def(const Graph& graph, GraphFormat format) {
  return internal::serialize(internal::export_graph(graph).def, format);
}

std::vector<std::string> write_graph(const Graph& graph, const std::string& path) {
  if (internal::extension_of(path) == ".onnx") {
    internal::onnx_export::write_graph_as_onnx(graph, path);
    return {};
  }
  internal::ExportedGraph exported = internal::export_graph(graph);
  internal::write_graph_def(exported.def, path);
  return std::move(exported.foreign_ops);
}

}  // namespace engine
