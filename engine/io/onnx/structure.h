// How the nodes of a model hang together: their order, the functions that they call, and the modules they are in.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "proto/onnx.pb.h"

namespace engine::internal::onnx {

namespace pb = proto::onnx;

using Nodes = google::protobuf::RepeatedPtrField<pb::NodeProto>;

// Each node comes after those whose outputs it or its subgraphs use, and otherwise as in the file. Fails on a cycle,
// and on two outputs of one name.
std::vector<const pb::NodeProto*> sorted_nodes(const Nodes& nodes);
// The names that a graph uses but does not define, in its subgraphs too.
std::vector<std::string_view> free_names(const pb::GraphProto& graph);

// The default domain has two names, and this is "" for both.
const std::string& canonical_domain(const std::string& domain);

class Functions {
 public:
  // Fails if the model is past a limit with its calls laid out, or if a function calls itself.
  explicit Functions(const pb::ModelProto& model);

  // The one that the node calls, or null.
  const pb::FunctionProto* find(const pb::NodeProto& node) const;

 private:
  // Doubles, since a small file can pass any integer.
  struct Extent {
    double nodes = 0;
    size_t depth = 0;
    bool is_open = false;
  };
  Extent measure(const Nodes& nodes, size_t depth);

  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const pb::FunctionProto*> functions_;
  std::map<const pb::FunctionProto*, Extent> extents_;
};

// `name` in the characters that TensorFlow allows a node, and without empty parts between its slashes.
std::string node_name(std::string_view name);
// The path of the module that PyTorch's newer exporter recorded for a node, such as "encoder/layer.0/"; or "".
std::string module_of(const pb::NodeProto& node);

}  // namespace engine::internal::onnx
