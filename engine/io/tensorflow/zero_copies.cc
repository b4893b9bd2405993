// Adding and removing the nodes that give a 0 in a new shape its ONNX meaning in TensorFlow.
#include "engine/io/tensorflow/zero_copies.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "engine/core/fail.h"
#include "engine/io/tensorflow/attr_proto.h"
#include "engine/ops/array/reshape.h"

namespace engine::internal {
namespace {

constexpr std::string_view kScope = "/_zero_copies/";

bool is_marked(const proto::NodeDef& node) {
  return node.op() == "Reshape" && node.input_size() >= 2 && attr_of(node.attr(), kZeroCopiesMark).b();
}

// select(dims == 0, concat(shape(x), zeros)[:len(dims)], dims); the padding allows for any rank of x.
void spell_out(proto::NodeDef& reshape, NodeDefs& nodes, bool is_in_function) {
  const auto add = [&](const char* name, const char* op, const char* output, const std::vector<std::string>& inputs,
                       const Attrs& attrs) {
    proto::NodeDef& node = *nodes.Add();
    node.set_name(text("{}{}{}", reshape.name(), kScope, name));
    node.set_op(op);
    node.mutable_input()->Assign(inputs.begin(), inputs.end());
    for (const auto& [key, value] : attrs) to_proto(value, mutable_attr(*node.mutable_attr(), key));
    return is_in_function ? text("{}:{}:0", node.name(), output) : node.name();
  };
  const std::string x = reshape.input(0), dims = reshape.input(1);
  const std::string own = add("own", "Shape", "output", {x}, {{"out_type", int64}});
  mutable_attr(*nodes.rbegin()->mutable_attr(), "T") = attr_of(reshape.attr(), "T");
  const std::string zeros = add("zeros", "ZerosLike", "y", {dims}, {{"T", int64}});
  const std::string axis = add("axis", "Const", "output", {}, {{"dtype", int32}, {"value", Tensor(int32_t{0})}});
  const std::string padded =
      add("padded", "ConcatV2", "output", {own, zeros, axis}, {{"N", 2}, {"T", int64}, {"Tidx", int32}});
  const std::string count = add("count", "Shape", "output", {dims}, {{"T", int64}, {"out_type", int32}});
  const std::string start = add("start", "ZerosLike", "y", {count}, {{"T", int32}});
  const std::string copies = add("copies", "Slice", "output", {padded, start, count}, {{"T", int64}, {"Index", int32}});
  const std::string is_zero = add("is_zero", "Equal", "z", {dims, zeros}, {{"T", int64}});
  reshape.set_input(1, add("shape", "SelectV2", "output", {is_zero, copies, dims}, {{"T", int64}}));
}

void spell_out(NodeDefs& nodes, bool is_in_function) {
  if (std::ranges::none_of(nodes, is_marked)) return;
  // The importer itself replaces the zeros of a constant.
  std::unordered_set<std::string_view> constants;
  for (const proto::NodeDef& node : nodes) {
    if (node.op() == "Const") constants.insert(node.name());
  }
  for (int i = 0, count = nodes.size(); i < count; ++i) {
    if (!is_marked(nodes[i]) || constants.contains(Edge(nodes[i].input(1)).node)) continue;
    spell_out(nodes[i], nodes, is_in_function);
  }
}

void fold(NodeDefs& nodes) {
  std::unordered_map<std::string_view, const proto::NodeDef*> selections;
  for (const proto::NodeDef& node : nodes) {
    if (node.op() == "SelectV2" && node.input_size() == 3) selections[node.name()] = &node;
  }
  std::unordered_set<std::string> folded;
  for (proto::NodeDef& node : nodes) {
    const auto selection = is_marked(node) ? selections.find(text("{}{}shape", node.name(), kScope)) : selections.end();
    if (selection == selections.end() || Edge(node.input(1)).node != selection->first) continue;
    node.set_input(1, selection->second->input(2));
    folded.insert(node.name());
  }
  const auto is_spelling = [&](const proto::NodeDef& node) {
    const size_t scope = node.name().rfind(kScope);
    return scope != std::string::npos && folded.contains(node.name().substr(0, scope));
  };
  if (!folded.empty()) nodes.erase(std::remove_if(nodes.begin(), nodes.end(), is_spelling), nodes.end());
}

}  // namespace

void spell_out_zero_copies(proto::GraphDef& def) {
  spell_out(*def.mutable_node(), /*is_in_function=*/false);
  if (!def.has_library()) return;
  for (auto& function : *def.mutable_library()->mutable_function()) {
    spell_out(*function.mutable_node_def(), /*is_in_function=*/true);
  }
}

void fold_zero_copies(proto::GraphDef& def) {
  fold(*def.mutable_node());
  if (!def.has_library()) return;
  for (auto& function : *def.mutable_library()->mutable_function()) fold(*function.mutable_node_def());
}

}  // namespace engine::internal
