// Adding an ONNX model to a graph, and what the graph keeps of it.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "engine/graph/node.h"
#include "engine/graph_files.h"

namespace engine::internal::onnx {

class ModelFile;

// A tensor of the model's main graph, by its name in the file.
struct NamedOutput {
  std::string name;
  Output value;
};

struct ImportedModel {
  std::shared_ptr<const ModelFile> file;
  // Whether ImportOptions::input_map replaced a tensor, so that the file no longer says what the nodes compute.
  bool is_rewired = false;
  // In the file's order. `inputs` leaves out those that have an initializer.
  std::vector<NamedOutput> inputs, outputs;
  // Dense and sparse. Each is a constant, or a variable's read: `Variable(Access::value(value))`.
  std::vector<NamedOutput> initializers;
  // The nodes of the graph that the import added are those at these positions of GraphData::nodes().
  size_t first_node = 0, end_node = 0;
};

// An extension of GraphData.
struct ImportedModels : std::deque<ImportedModel> {};

// The model that was imported last, or null.
const ImportedModel* imported_model(const Graph& graph);

Graph import_model(std::shared_ptr<const ModelFile> file, const ImportOptions& options);

}  // namespace engine::internal::onnx
