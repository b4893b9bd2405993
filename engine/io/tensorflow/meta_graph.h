// What a MetaGraphDef says beside its graph.
#pragma once

#include <string>
#include <vector>

#include "proto/saved_model.pb.h"

namespace engine::internal {

// Copies the collections of values and of variables into the graph, in the form that import reads.
void embed_collections(proto::MetaGraphDef& meta);

// The graph of a TensorFlow 1 .meta file, with its collections.
proto::GraphDef parse_meta_graph(std::string_view bytes);

struct SavedVariable {
  std::string node;
  std::string key;    // In the checkpoint.
  std::string slice;  // Empty for the whole tensor.
};

// Which tensor of the checkpoint the saver's restore op would give each variable. That op is read, never run.
std::vector<SavedVariable> saved_variables(const proto::MetaGraphDef& meta);

}  // namespace engine::internal
