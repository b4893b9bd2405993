// The files in a SavedModel's assets folder. Vocabularies become constants, so a graph needs no file once it is loaded.
#pragma once

#include <map>
#include <string>

#include "proto/saved_model.pb.h"

namespace engine::internal {

// The name of each asset's file, by the node that TensorFlow feeds with its path.
using AssetNames = std::map<std::string, std::string>;

// Makes those nodes constants. No op opens a file, so the bare name serves.
AssetNames name_assets(proto::MetaGraphDef& meta);

// Reads the assets that fill lookup tables, which must lie in the assets folder of the model in `folder`.
void embed_vocabularies(proto::GraphDef& def, const AssetNames& assets, const std::string& folder);

}  // namespace engine::internal
