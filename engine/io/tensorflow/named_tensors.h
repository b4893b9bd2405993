// The names of engine/graph/tensor_names.h in a GraphDef: a node lists those of its outputs in `_tensor_names`, which
// TensorFlow ignores.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "engine/graph/graph_data.h"
#include "proto/graph.pb.h"

namespace engine::internal {

// By node: a name for each of its first outputs, which is empty for one that has none.
using OutputNames = std::unordered_map<std::string, std::vector<std::string>>;

OutputNames named_tensors(const GraphData& graph);
// Removes those attributes, and gives what they said.
OutputNames take_named_tensors(proto::GraphDef& def);
// The inverse, for the nodes that `def` has.
void put_named_tensors(const OutputNames& named, proto::GraphDef& def);

}  // namespace engine::internal
