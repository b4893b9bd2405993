// Sorting nodes, measuring functions, and naming scopes.
#include "engine/io/onnx/structure.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "engine/core/fail.h"
#include "engine/core/limits.h"
#include "engine/io/tensorflow/graph_limits.h"

namespace engine::internal::onnx {
namespace {

std::vector<std::string_view> used_names(const pb::NodeProto& node) {
  std::vector<std::string_view> names(node.input().begin(), node.input().end());
  for (const pb::AttributeProto& attribute : node.attribute()) {
    if (attribute.has_g()) std::ranges::copy(free_names(attribute.g()), std::back_inserter(names));
  }
  std::erase(names, "");
  return names;
}

bool is_alphanumeric(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9'); }

}  // namespace

std::vector<const pb::NodeProto*> sorted_nodes(const Nodes& nodes) {
  std::unordered_map<std::string_view, int> producers;
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].output()) {
      require(name.empty() || producers.emplace(name, i).second, "two nodes have an output named '{}'", name);
    }
  }
  enum class State : char { unseen, open, done };
  struct Visit {
    int position;
    std::vector<std::string_view> pending;
  };
  std::vector<State> states(nodes.size(), State::unseen);
  std::vector<const pb::NodeProto*> order;
  std::vector<Visit> stack;
  const auto open = [&](int position) {
    if (states[position] != State::unseen) return;
    states[position] = State::open;
    stack.push_back({position, used_names(nodes[position])});
  };
  for (int root = 0; root < nodes.size(); ++root) {
    for (open(root); !stack.empty();) {
      Visit& visit = stack.back();
      if (visit.pending.empty()) {
        states[visit.position] = State::done;
        order.push_back(&nodes[visit.position]);
        stack.pop_back();
        continue;
      }
      const auto producer = producers.find(visit.pending.back());
      visit.pending.pop_back();
      if (producer == producers.end()) continue;
      require(states[producer->second] != State::open, "the graph has a cycle: '{}' depends on itself",
              producer->first);
      open(producer->second);
    }
  }
  return order;
}

std::vector<std::string_view> free_names(const pb::GraphProto& graph) {
  std::unordered_set<std::string_view> seen;
  for (const auto& input : graph.input()) seen.insert(input.name());
  for (const auto& tensor : graph.initializer()) seen.insert(tensor.name());
  for (const auto& sparse : graph.sparse_initializer()) seen.insert(sparse.values().name());
  for (const auto& node : graph.node()) seen.insert(node.output().begin(), node.output().end());
  std::vector<std::string_view> names;
  const auto use = [&](std::string_view name) {
    if (seen.insert(name).second) names.push_back(name);
  };
  for (const auto& node : graph.node()) std::ranges::for_each(used_names(node), use);
  for (const auto& output : graph.output()) use(output.name());
  return names;
}

const std::string& canonical_domain(const std::string& domain) {
  static const std::string kDefault;
  return domain == "ai.onnx" ? kDefault : domain;
}

Functions::Functions(const pb::ModelProto& model) {
  for (const pb::FunctionProto& function : model.functions()) {
    functions_[{canonical_domain(function.domain()), function.name(), function.overload()}] = &function;
  }
  const double count = measure(model.graph().node(), 0).nodes;
  if (count > static_cast<double>(limit_of(Limit::graph_nodes))) {
    fail_past(Limit::graph_nodes, text("with its calls laid out, the graph has {:.0f} nodes", count));
  }
}

const pb::FunctionProto* Functions::find(const pb::NodeProto& node) const {
  const auto found = functions_.find({canonical_domain(node.domain()), node.op_type(), node.overload()});
  return found == functions_.end() ? nullptr : found->second;
}

Functions::Extent Functions::measure(const Nodes& nodes, size_t depth) {
  Extent extent = {.nodes = static_cast<double>(nodes.size())};
  const auto include = [&](const Extent& inner) {
    extent.nodes += inner.nodes;
    extent.depth = std::max(extent.depth, inner.depth + 1);
  };
  for (const pb::NodeProto& node : nodes) {
    for (const pb::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) include(measure(attribute.g().node(), depth + 1));
    }
    const pb::FunctionProto* function = find(node);
    if (function == nullptr) continue;
    const auto [body, is_new] = extents_.try_emplace(function, Extent{.is_open = true});
    require(is_new || !body->second.is_open, "the function '{}' calls itself", function->name());
    check_call_depth(depth + body->second.depth, function->name());
    if (is_new) body->second = measure(function->node(), depth + 1);
    include(body->second);
  }
  return extent;
}

std::string node_name(std::string_view name) {
  std::string clean;
  for (const char c : name) {
    if (c == '/' && (clean.empty() || clean.back() == '/')) continue;
    clean += is_alphanumeric(c) || c == '.' || c == '/' || c == '-' ? c : '_';
  }
  if (clean.ends_with('/')) clean.pop_back();
  return clean.empty() || (!is_alphanumeric(clean[0]) && clean[0] != '.') ? "n" + clean : clean;
}

// The entry reads ": Model/encoder: Encoder/encoder.layer.0: Layer/add_3: aten.add.Tensor", and ends with the node.
std::string module_of(const pb::NodeProto& node) {
  const auto entry = std::ranges::find(node.metadata_props(), "namespace", &pb::Entry::key);
  if (entry == node.metadata_props().end()) return {};
  std::string path;
  std::string_view rest = entry->value(), parent;
  for (size_t end = rest.find('/'); end != rest.npos; rest.remove_prefix(end + 1), end = rest.find('/')) {
    const std::string_view module = rest.substr(0, std::min(end, rest.find(':')));
    const bool is_child = module.size() > parent.size() && module.starts_with(parent) && module[parent.size()] == '.';
    if (!module.empty()) path += text("{}/", module.substr(is_child ? parent.size() + 1 : 0));
    parent = module;
  }
  return path;
}

}  // namespace engine::internal::onnx
