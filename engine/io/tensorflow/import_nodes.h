// Turning NodeDefs into the Nodes of a graph or of a function body.
#pragma once

#include <map>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/graph/graph_data.h"
#include "engine/io/tensorflow/attr_proto.h"

namespace engine::internal {

// On a node that calls a function by its name: the names of the results, which edges use in place of the op's own.
inline constexpr std::string_view kOutputNamesAttr = "_output_names";

class NodeImporter {
 public:
  // `outside` has the nodes, already in the graph, that inputs may name.
  NodeImporter(GraphData& graph, const NodeDefs& defs, std::unordered_map<std::string_view, Node*> outside)
      : graph_(graph), defs_(defs), outside_(std::move(outside)) {}

  // Adds all the nodes, each after its inputs, or none of them. `describe` gives a node its type and attributes. Faults
  // of the wiring fail here; those of one node are left to the run that needs it.
  void run(const std::function<void(const proto::NodeDef&, Node&)>& describe);

  // In the order of the NodeDefs.
  const std::vector<Node*>& nodes() const { return nodes_; }
  Node& node(const Edge& edge) const;
  Output output(const Edge& edge);

 private:
  bool is_back_edge(const proto::NodeDef& consumer, const Edge& edge) const;
  std::vector<int> dependency_order() const;
  void connect_and_infer(const proto::NodeDef& def, Node& node);
  int named_output_index(const Node& producer, const Edge& edge);

  GraphData& graph_;
  const NodeDefs& defs_;
  std::unordered_map<std::string_view, Node*> outside_;
  std::unordered_map<std::string_view, int> positions_;
  std::vector<Node*> nodes_;
  // The nodes whose outputs inference could not count, each with the index given to every output named so far.
  std::unordered_map<std::string_view, std::map<std::pair<std::string_view, int>, int>> uncounted_;
};

}  // namespace engine::internal
