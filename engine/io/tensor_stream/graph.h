// The YAML graphs of TensorStream, a Ruby library: a list of nodes, each with :op, :name, :inputs and :attrs.
#pragma once

#include <cstdint>

#include "proto/graph.pb.h"

namespace YAML {
class Node;
}

namespace engine::internal::tensor_stream {

bool is_graph(const YAML::Node& document);

// A node that cannot be converted fails only the run that needs it. Aliases may repeat up to `budget` values and bytes.
proto::GraphDef read_graph(const YAML::Node& document, int64_t budget);

}  // namespace engine::internal::tensor_stream
