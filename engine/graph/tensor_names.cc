// The names that a model's file gave its tensors.
#include "engine/graph/tensor_names.h"

#include <unordered_map>

#include "engine/graph/graph_data.h"

namespace engine::internal {
namespace {

// An extension of GraphData.
struct TensorNames {
  std::unordered_map<Output, std::string> by_value;
  std::unordered_map<std::string_view, Output> by_name;
};

// An extension is made on first use, which changes nothing that can be seen.
TensorNames& names_of(const GraphData& graph) { return const_cast<GraphData&>(graph).extension<TensorNames>(); }

}  // namespace

void set_tensor_name(Output value, std::string name) {
  const auto guard = value.node->graph->lock();
  TensorNames& names = names_of(*value.node->graph);
  if (names.by_name.contains(name)) fail(ErrorCode::already_exists, "the graph already has a tensor '{}'", name);
  const auto [entry, is_new] = names.by_value.try_emplace(value, std::move(name));
  require(is_new, "'{}' has a name already", entry->second);
  names.by_name.emplace(entry->second, value);
}

const std::string* tensor_name(Output value) {
  if (value.node->graph == nullptr) return nullptr;
  const auto guard = value.node->graph->lock();
  const auto& names = names_of(*value.node->graph).by_value;
  const auto found = names.find(value);
  return found == names.end() ? nullptr : &found->second;
}

Output find_tensor(const GraphData& graph, std::string_view name) {
  const auto guard = graph.lock();
  const auto& values = names_of(graph).by_name;
  const auto found = values.find(name);
  return found == values.end() ? Output() : found->second;
}

std::vector<std::string_view> tensor_names(const GraphData& graph) {
  const auto guard = graph.lock();
  std::vector<std::string_view> names;
  for (const auto& [name, value] : names_of(graph).by_name) names.push_back(name);
  return names;
}

}  // namespace engine::internal
