// Collections in a GraphDef. It has no field for them, so each node lists its own in attributes that TensorFlow
// ignores:
// `_collections` has the names, and `_collection_outputs` and `_collection_positions` say which output it is and where
// it stands. These two are left out for output 0 and for the order of the file.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proto/graph.pb.h"

namespace engine::internal {

struct Membership {
  std::string collection;
  int node = 0;  // The position in the file.
  int64_t output = 0;
};

// Removes those attributes, and gives what they said. The members of each collection are in order.
std::vector<Membership> take_memberships(proto::GraphDef& def);
// The inverse.
void put_memberships(const std::vector<Membership>& memberships, proto::GraphDef& def);

}  // namespace engine::internal
