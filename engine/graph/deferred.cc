// Making and running deferred nodes.
#include "engine/graph/deferred.h"

#include <mutex>

#include "engine/graph/build.h"
#include "engine/graph/builtins.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/infer.h"

namespace engine::internal {

Value defer_op(std::string_view type, const std::vector<Value>& inputs) {
  const auto node = std::make_shared<Node>();
  node->type = type;
  node->inputs = to_outputs(inputs);
  node->location = last_call_site();
  node->id = next_node_id();
  for (const Output& input : node->inputs) node->kept_alive.push_back(input.node->shared_from_this());
  infer(*node);
  return Access::value({node.get(), 0});
}

bool is_deferred(const Node& node) { return !node.kept_alive.empty() && node.effect == Effect::none; }

void compute_deferred(Node& node) {
  static std::recursive_mutex mutex;
  const std::lock_guard guard(mutex);
  if (node.outputs[0].value.has_value()) return;
  for (const Output& input : node.inputs) {
    if (is_deferred(*input.node)) compute_deferred(*input.node);
  }
  // On a copy, since other threads may be looking at the node's type and shape.
  Node computed = node;
  kBuiltins.execute_eagerly(computed);
  node.outputs[0].value = std::move(computed.outputs[0].value);
}

}  // namespace engine::internal
