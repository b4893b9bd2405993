// A breadth-first walk through function attributes.
#include "engine/graph/nested_nodes.h"

#include <algorithm>
#include <unordered_set>

#include "engine/graph/function.h"
#include "engine/graph/graph_data.h"

namespace engine::internal {

std::vector<const Node*> nested_nodes(const Node& node) {
  std::vector<const Node*> nodes = {&node};
  std::unordered_set<const Function*> seen;
  const auto enter = [&](const FunctionRef& called) {
    if (!called.function || !seen.insert(called.function.get()).second) return;
    for (const Node* inner : called.function->body->nodes()) nodes.push_back(inner);
  };
  for (size_t next = 0; next < nodes.size();) {
    for (const auto& [name, attr] : nodes[next++]->attrs) {
      if (attr.is<FunctionRef>()) enter(attr.as<FunctionRef>());
      if (attr.is<std::vector<FunctionRef>>()) std::ranges::for_each(attr.as<std::vector<FunctionRef>>(), enter);
    }
  }
  return nodes;
}

}  // namespace engine::internal
