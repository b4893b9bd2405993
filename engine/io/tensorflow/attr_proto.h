// Attributes to and from their messages, and the small edits that rewrites of a GraphDef share.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "engine/graph/function.h"
#include "engine/io/tensorflow/tensor_proto.h"
#include "proto/graph.pb.h"

namespace engine::internal {

using AttrEntries = google::protobuf::RepeatedPtrField<proto::AttrEntry>;
using NodeDefs = google::protobuf::RepeatedPtrField<proto::NodeDef>;

// Gives the function that an attribute names, or null.
using FindFunction = std::function<std::shared_ptr<const Function>(const proto::NameAttrList&)>;
// Gives the name under which a function is in the file.
using NameFunction = std::function<std::string(const FunctionRef&)>;

// What the engine cannot represent becomes an OpaqueAttr. Tensors share the bytes that `owner` keeps.
Attrs from_proto(const AttrEntries& entries, const std::shared_ptr<const void>& owner, const FindFunction& find);
void to_proto(const Attr& attr, proto::AttrValue& message, const NameFunction& name = {});

// An unset value if there is no such attribute.
const proto::AttrValue& attr_of(const AttrEntries& entries, std::string_view name);
// Adds the attribute if it is missing.
proto::AttrValue& mutable_attr(AttrEntries& entries, std::string_view name);
void erase_attr(AttrEntries& entries, std::string_view name);

// Visits every attribute value, those that a function attribute passes on included.
void for_each_value(AttrEntries& entries, const std::function<void(proto::AttrValue&)>& visit);

// An item of NodeDef.input.
struct Edge {
  explicit Edge(std::string_view input);

  std::string_view node;
  std::string_view output_name;  // Only in functions.
  int index = 0;
  bool is_control = false;
};

// "node" for output 0, and otherwise "node:index".
std::string edge_text(std::string_view node, int index);

}  // namespace engine::internal
