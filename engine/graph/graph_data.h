// The nodes, names and collections behind a Graph or a function body.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <typeindex>
#include <unordered_map>
#include <vector>

#include "engine/graph/node.h"

namespace engine::internal {

class GraphData : public std::enable_shared_from_this<GraphData> {
 public:
  // Takes the node as it is, without inference. Its name must be free, or empty to keep it out of the index.
  Node& add(Node node);

  Node* find(std::string_view name) const;
  // These two fail on an unknown name, listing the nearest ones.
  Node& node_named(std::string_view name) const;
  Output output_named(std::string_view name) const;

  size_t size() const;
  // A snapshot, in the order of addition, of the nodes from position `first` on.
  std::vector<Node*> nodes(size_t first = 0) const;

  // Reserves and returns `name`, or else the first free one of name_1, name_2...
  std::string unique_name(const std::string& name);

  void add_to_collection(std::string_view name, Output value);
  std::vector<Output> collection(std::string_view name) const;
  std::vector<std::string> collection_names() const;

  // Facts that a higher layer keeps with the graph, made on first use. They hold Outputs, since a Value would keep the
  // graph alive for ever. Hold lock() while using them.
  template <class T>
  T& extension() {
    const auto guard = lock();
    std::shared_ptr<void>& slot = extensions_[typeid(T)];
    if (!slot) slot = std::make_shared<T>();
    return *static_cast<T*>(slot.get());
  }

  // Every method locks by itself; hold this to make several steps one.
  [[nodiscard]] std::unique_lock<std::recursive_mutex> lock() const { return std::unique_lock(mutex_); }

  // Set while this graph is the body of a branch or loop under construction. It takes a value of an enclosing graph and
  // gives the value that stands for it in here.
  std::function<Output(Output)> capture;
  // With `capture`: makes the branch or loop run after an operation of an enclosing graph.
  std::function<void(Node*)> capture_control;

  // Whether every node with constant inputs is computed at once, as in the compiler, and not only shape arithmetic.
  bool folds_all_constants = false;

 private:
  mutable std::recursive_mutex mutex_;
  std::deque<Node> nodes_;
  std::unordered_map<std::string_view, Node*> by_name_;
  std::unordered_map<std::string, int64_t> last_suffix_;
  std::vector<std::pair<std::string, std::vector<Output>>> collections_;
  std::unordered_map<std::type_index, std::shared_ptr<void>> extensions_;
};

// Ids rise with time, across all graphs.
int64_t next_node_id();

}  // namespace engine::internal
