// Making and evaluating live nodes.
#include "engine/graph/live.h"

#include "engine/graph/build.h"
#include "engine/graph/graph_data.h"

namespace engine::internal {
namespace {

constexpr std::string_view kLiveType = "_Live";

struct LiveNode : Node {
  std::function<Value()> recipe;
};

}  // namespace

Value live_value(std::function<Value()> recipe) {
  Value first = recipe();
  Node& computed = *Access::output(first).node;
  if (computed.graph != nullptr) return first;
  const auto node = std::make_shared<LiveNode>();
  node->type = kLiveType;
  node->id = next_node_id();
  node->outputs = {{.dtype = first.dtype(), .shape = first.shape()}};
  node->effect = Effect::reads_state;
  node->kept_alive = {computed.shared_from_this()};  // Which marks a node that gets its data by being used.
  node->recipe = std::move(recipe);
  return Access::value({node.get(), 0});
}

bool is_live(const Node& node) { return !node.kept_alive.empty() && node.type == kLiveType; }

Value current_value(const Node& node) {
  const Scope scope = enter({.eager = true});
  return static_cast<const LiveNode&>(node).recipe();
}

}  // namespace engine::internal
