// The other names of a graph's layers, in an attribute of its first node.
#pragma once

#include "engine/ops/weights/layer_names.h"
#include "proto/graph.pb.h"

namespace engine::internal {

// Writes nothing if no layer has another name.
void put_layer_aliases(const LayerAliases& layers, proto::GraphDef& def);

// Removes them from `def`.
LayerAliases take_layer_aliases(proto::GraphDef& def);

}  // namespace engine::internal
