// The other names of layers in a GraphDef.
#include "engine/io/tensorflow/layer_aliases.h"

#include <algorithm>

#include "engine/core/fail.h"
#include "engine/io/tensorflow/attr_proto.h"

namespace engine::internal {
namespace {

// For each layer: its name, that by order of first call, and that without its number.
constexpr std::string_view kAliases = "_layer_names";

}  // namespace

void put_layer_aliases(const LayerAliases& layers, proto::GraphDef& def) {
  const auto is_same = [](const auto& entry) { return entry.first == entry.second; };
  if (def.node().empty()) return;
  if (std::ranges::all_of(layers.by_first_call, is_same) && std::ranges::all_of(layers.without_gaps(), is_same)) return;
  auto& list = *mutable_attr(*def.mutable_node(0)->mutable_attr(), kAliases).mutable_list();
  for (const auto& [name, by_first_call] : layers.by_first_call) {
    for (const std::string& item : {name, by_first_call, layers.unnumbered.at(name)}) list.add_s(item);
  }
}

LayerAliases take_layer_aliases(proto::GraphDef& def) {
  LayerAliases layers;
  for (proto::NodeDef& node : *def.mutable_node()) {
    const auto& names = attr_of(node.attr(), kAliases).list().s();
    require(names.size() % 3 == 0, "the attribute {} of '{}' must have three names for each layer", kAliases,
            node.name());
    for (int i = 0; i < names.size(); i += 3) {
      layers.by_first_call.emplace(names[i], names[i + 1]);
      layers.unnumbered.emplace(names[i], names[i + 2]);
    }
    erase_attr(*node.mutable_attr(), kAliases);
  }
  return layers;
}

}  // namespace engine::internal
