// What a graph takes and gives as a model, and under which names.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/graph/node.h"
#include "engine/io/onnx/export/original.h"
#include "engine/saved_model.h"

namespace engine::internal::onnx_export {

struct Endpoint {
  std::string name;
  Output value;
};

using Endpoints = std::vector<Endpoint>;

// An extension of GraphData, for a SavedModel and for a frozen graph.
struct Interface {
  // Of the default signature, or what was frozen.
  Endpoints inputs, outputs;
  // Of every signature.
  Endpoints aliases;
  // How many nodes the graph had then.
  size_t node_count = 0;
  // If that is an ONNX model with other weights.
  std::optional<OriginalModel> original;
};

// That of the last ONNX model, if the graph has no other.
Interface interface_of(const Graph& graph);

void note_signatures(const SavedModel& model);
// For `frozen`, which `freeze` has just made.
void note_frozen(const Graph& graph, const std::vector<Value>& outputs, const Graph& frozen);

// The name of an input or an output: the signature's, the file's, or else the node's.
std::string endpoint_name(const Interface& interface, Output value, bool is_input);

// The model's outputs, unless later nodes use them, and the results of those nodes that nothing uses.
Endpoints likely_outputs(const Graph& graph);
// Whether a node that nothing uses is a result, and not a piece of a saver, an initializer, an optimizer or a loop.
bool is_likely_output(const Node& node);

// The imported model of which all `outputs` are outputs, with the values of its variables, if it is unchanged.
// `value_of` may give no tensor for a variable that those outputs do not need.
std::optional<OriginalModel> find_original(const Graph& graph, const Endpoints& outputs,
                                           const std::function<Tensor(const Node&)>& value_of);

}  // namespace engine::internal::onnx_export
