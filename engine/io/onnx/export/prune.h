// Edits of an ONNX graph that reach into its branches and loop bodies.
#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "proto/onnx.pb.h"

namespace engine::internal::onnx_export {

namespace pb = proto::onnx;
using Names = std::unordered_set<std::string>;

// Visits `graph` and every graph inside it.
void for_each_graph(pb::GraphProto& graph, const std::function<void(pb::GraphProto&)>& visit);

// `roots`, and every name that computing them reads, whether in this graph or from an enclosing one.
Names needed_names(const pb::GraphProto& graph, Names roots);

// Drops the nodes, initializers and notes that no output needs. Inputs stay.
void prune(pb::GraphProto& graph);

void rename_values(pb::GraphProto& graph, const std::unordered_map<std::string, std::string>& new_names);

}  // namespace engine::internal::onnx_export
