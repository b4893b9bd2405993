// Graphs in files: TensorFlow's GraphDef, as binary, text or YAML (docs/models.md), and ONNX (docs/onnx.md).
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/graph.h"

namespace engine {

/// The three ways to write a GraphDef. Each keeps everything, the ops and attributes that the engine lacks included.
enum class GraphFormat {
  yaml,    ///< For people. TensorFlow cannot read it.
  pbtxt,   ///< The text form of protocol buffers.
  binary,  ///< The smallest and fastest.
};

/// The options of `import_graph_def` and `read_file`.
struct ImportOptions {
  /// The graph to add to; a new one by default.
  std::optional<Graph> graph = {};
  /// Puts "prefix/" before the name of every node and variable.
  std::string prefix = {};
  /// Wherever the file uses a tensor of one of these names, written without the prefix, a value of `graph` is used.
  std::vector<std::pair<std::string, Value>> input_map = {};
  /// A checkpoint, as CheckpointReader takes it. The variables that it holds join the global variables, with
  /// its tensors as their initial values. One with a weight that the graph lacks is refused, as another model's.
  std::string checkpoint = {};
  /// Makes a frozen graph trainable: each floating-point constant but a scalar becomes a variable of the same name
  /// and initial value. The statistics of batch normalization are not trainable. Of an ONNX model, it takes the
  /// initializers that are weights.
  bool constants_to_variables = false;
  /// Says that the graph is meant to use only some of the weights in `checkpoint`.
  bool partial_checkpoint = false;
};

/// Adds the nodes of a GraphDef in any format, or of an ONNX model, to a graph, and returns that graph. An op that the
/// engine lacks fails only in a run that needs it. If the import fails, the graph is unchanged.
Graph import_graph_def(std::string_view bytes, const ImportOptions& options = {});
/// The same for a file. Its content tells the format; only a TensorFlow 1 .meta file is known by its name.
/// An ONNX file and its external data are mapped, and must not be changed in place while the graph lives.
Graph read_file(const std::string& path, const ImportOptions& options = {});

/// The graph, with its functions and collections, as a GraphDef. The values of variables are not part of it.
std::string as_graph_def(const Graph& graph, GraphFormat format = GraphFormat::binary);
/// Writes that to a file: binary if the name ends in .pb, text if in .pbtxt, and otherwise YAML. A name of another
/// format, such as .tflite, is refused. Returns the ops that were built here and that TensorFlow lacks, such as the
/// application's own; TensorFlow can import it if there are none. A name that ends in .onnx gets an ONNX model of the
/// graph's results, as docs/onnx.md describes; for the values that variables have in a session, use `write_onnx`.
std::vector<std::string> write_graph(const Graph& graph, const std::string& path);

}  // namespace engine
