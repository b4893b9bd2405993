// Recovers the nesting of branches and loops from a graph of Switch, Merge, Enter and Exit nodes.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "engine/graph/subgraph.h"
#include "engine/ops/control/replacements.h"

namespace engine::internal {

// The node's op, with RefSwitch as Switch and so on.
std::string_view legacy_op(const Node& node);

struct Loop {
  struct Variable {
    Node* enter;
    Node* merge;
    Node* next;
  };

  std::vector<Variable> variables;
  std::vector<Node*> enters;  // Those of constants too.
  Node* condition = nullptr;
  // Stands for the whole loop, and has an output for each variable.
  Node whole;
};

// When a node is live: always, on one side of a predicate, or on each iteration of a loop.
struct Context {
  const Context* parent = nullptr;
  int depth = 0;
  Output predicate;
  bool is_true_side = false;
  const Loop* loop = nullptr;

  // The context at that depth which this one is in.
  const Context* at_depth(int wanted) const { return depth > wanted ? parent->at_depth(wanted) : this; }
};

// A node that does work of its own. Its edges skip those that only route values: Switch, Enter, Exit and the like.
struct Item {
  Node* node = nullptr;
  const Context* context = nullptr;
  // For a Merge of two branches, the true one first. For a loop, the initial values, the next ones, and the condition.
  std::vector<Output> inputs;
  std::vector<Item*> control_inputs;
  Output predicate;             // For a Merge of two branches.
  int first_input_index = 0;    // For any Merge: the place among the node's inputs of the first here.
  const Loop* loop = nullptr;   // For a loop.
  const Node* array = nullptr;  // For an op on a TensorArray: what made it. The handle is not among the inputs.

  // The most Merges on a path to here, this one included. What has one stage and one predicate can become one If.
  int stage = 0;
  int position = 0;  // In an order in which each item comes after its sources.
  std::vector<Item*> sources;
  struct Use {
    Item* user;  // Null for a fetch.
    int output;  // -1 for a control edge.
  };
  std::vector<Use> uses;
};

class Nesting {
 public:
  // Fails, naming a node, on a graph that does not nest.
  Nesting(const Subgraph& subgraph, const Substitution& replace);

  const Context* root() const { return &root_; }
  const std::vector<Item*>& items() const { return ordered_items_; }
  // Every node that is needed, after its inputs.
  const std::vector<Node*>& nodes() const { return order_; }
  // Whether TensorArrays must stay objects, with their handles among the inputs of items; see cells.h.
  bool arrays_are_cells() const { return arrays_are_cells_; }
  bool is_fed(Output output) const { return fed_.contains(output); }
  const Context* context_of(Output output) const;
  const Context* branch_context(const Context* parent, Output predicate, bool is_true_side) const {
    return child(parent, predicate, is_true_side, nullptr);
  }
  // Null for a feed or a loop variable.
  Item* item_of(Output resolved) const { return is_fed(resolved) ? nullptr : vertices_.at(resolved.node).item; }

  // The output of an item, a feed or a loop variable's Merge that `output` stands for.
  Output resolve(Output output) const;
  // The items that must have run for `node` to count as run.
  std::vector<Item*> resolve(Node* node) const;

 private:
  struct Vertex {
    std::vector<Output> inputs;
    std::vector<Node*> control_inputs;
    Loop* loop = nullptr;  // For the nodes that make up its frame.
    int variable = -1;
    const Context* context = nullptr;
    int stage = 0;
    Item* item = nullptr;
    // For a node that only routes a value: that value, and what must run before its users.
    Output routed;
    std::vector<Item*> waits_for;
    Output predicate;  // For the Switch of a branch.
  };

  Output replaced(Output output) const;
  bool is_fed(Node* node) const;
  void collect(const Subgraph& subgraph);
  void find_loop_variable(Node& merge);
  void find_loop_exit(Node& node);
  std::vector<Node*> prerequisites(Node& node) const;
  void sort();
  void place(Node& node);
  void place_merge(Node& node, Vertex& vertex);
  void place_trigger(Node& node, Vertex& vertex);
  void place_loop(Vertex& vertex);
  void route(Vertex& vertex, Output value);
  Item& add_item(Node& node, Vertex& vertex, const std::vector<Output>& inputs);
  std::vector<Item*> waits_of(const Vertex& vertex, const std::vector<Output>& inputs) const;
  void note_use(Item* user, Output value);
  const Context* joint_context(const Vertex& vertex) const;
  const Context* child(const Context* parent, Output predicate, bool is_true_side, const Loop* loop) const;

  const Substitution& replace_;
  std::unordered_set<Output> fed_;
  std::unordered_map<const Node*, Vertex> vertices_;
  std::vector<Node*> order_;
  std::map<std::string, Loop> loops_;
  bool arrays_are_cells_ = false;
  Context root_;
  mutable std::map<std::tuple<const Context*, const void*, int, bool>, Context> contexts_;
  std::deque<Item> items_;
  std::vector<Item*> ordered_items_;
};

}  // namespace engine::internal
