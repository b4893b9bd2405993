// The store of nodes, names and collections.
#include "engine/graph/graph_data.h"

#include <atomic>
#include <charconv>

#include "engine/core/names.h"
#include "engine/graph/tensor_names.h"

namespace engine::internal {

int64_t next_node_id() {
  static std::atomic<int64_t> last_id = 0;
  return last_id.fetch_add(1, std::memory_order_relaxed) + 1;
}

Node& GraphData::add(Node node) {
  const auto guard = lock();
  if (by_name_.contains(node.name)) fail(ErrorCode::already_exists, "the graph already has a node '{}'", node.name);
  node.graph = this;
  node.id = next_node_id();
  Node& added = nodes_.emplace_back(std::move(node));
  if (!added.name.empty()) by_name_.emplace(added.name, &added);
  return added;
}

Node* GraphData::find(std::string_view name) const {
  const auto guard = lock();
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

Node& GraphData::node_named(std::string_view name) const {
  const auto guard = lock();
  if (Node* node = find(name)) return *node;
  if (const Output named = find_tensor(*this, name); named.node != nullptr) return *named.node;
  std::vector<std::string_view> names = tensor_names(*this);
  for (const Node& node : nodes_) names.push_back(node.name);
  fail(ErrorCode::not_found, "the graph has no node '{}'{}", name, suggest_names(name, names));
}

Output GraphData::output_named(std::string_view name) const {
  if (const Output named = find_tensor(*this, name); named.node != nullptr) return named;
  int index = 0;
  if (const size_t colon = name.rfind(':'); colon != std::string_view::npos) {
    const char* end = name.data() + name.size();
    const auto [last, error] = std::from_chars(name.data() + colon + 1, end, index);
    if (error != std::errc() || last != end || index < 0) {
      const std::vector<std::string_view> names = tensor_names(*this);
      require(!names.empty(), "'{}' is not a name of the form node:index", name);
      fail(ErrorCode::not_found, "the graph has no tensor '{}'{}", name, suggest_names(name, names));
    }
    name = name.substr(0, colon);
    if (const Output named = find_tensor(*this, name); named.node != nullptr && index == 0 && !find(name)) return named;
  }
  Node& node = node_named(name);
  if (static_cast<size_t>(index) >= node.outputs.size()) {
    fail(ErrorCode::not_found, "node '{}' (op {}) has no output {}: it has {}", name, node.type, index,
         node.outputs.size());
  }
  return {&node, index};
}

size_t GraphData::size() const {
  const auto guard = lock();
  return nodes_.size();
}

std::vector<Node*> GraphData::nodes(size_t first) const {
  const auto guard = lock();
  std::vector<Node*> snapshot;
  for (size_t i = first; i < nodes_.size(); ++i) snapshot.push_back(const_cast<Node*>(&nodes_[i]));
  return snapshot;
}

std::string GraphData::unique_name(const std::string& name) {
  const auto guard = lock();
  const auto [entry, is_new] = last_suffix_.try_emplace(name, 0);
  if (is_new && !by_name_.contains(name)) return name;
  int64_t& suffix = entry->second;
  while (true) {
    std::string candidate = text("{}_{}", name, ++suffix);
    if (!by_name_.contains(candidate) && last_suffix_.try_emplace(candidate, 0).second) return candidate;
  }
}

void GraphData::add_to_collection(std::string_view name, Output value) {
  const auto guard = lock();
  for (auto& [key, values] : collections_) {
    if (key == name) return values.push_back(value);
  }
  collections_.emplace_back(name, std::vector{value});
}

std::vector<Output> GraphData::collection(std::string_view name) const {
  const auto guard = lock();
  for (const auto& [key, values] : collections_) {
    if (key == name) return values;
  }
  return {};
}

std::vector<std::string> GraphData::collection_names() const {
  const auto guard = lock();
  std::vector<std::string> names;
  for (const auto& [key, values] : collections_) names.push_back(key);
  return names;
}

}  // namespace engine::internal
