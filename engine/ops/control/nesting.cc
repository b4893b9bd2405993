// Finds each node's context by following where dead values would flow. Nothing here recurses along edges.
#include "engine/ops/control/nesting.h"

#include <algorithm>
#include <utility>

#include "engine/graph/traits.h"
#include "engine/ops/control/tensor_arrays.h"

namespace engine::internal {
namespace {

// The recursion of the passes that follow, and of a run, is as deep as the nesting.
constexpr int kDeepestNesting = 200;

bool encloses(const Context* outer, const Context* inner) { return inner->at_depth(outer->depth) == outer; }

const Context* innermost(const Context* a, const Context* b) {
  require(encloses(a, b) || encloses(b, a), "the inputs come from branches or loops that are not nested in each other");
  return a->depth > b->depth ? a : b;
}

// The innermost loop around `context`, or else the root.
const Context* frame_of(const Context* context) {
  while (context->parent != nullptr && context->loop == nullptr) context = context->parent;
  return context;
}

// TensorFlow's optimizers put an Identity between a Switch and its Exit, which waits only for that Switch.
Output without_gate(Output input) {
  const Node& gate = *input.node;
  if (gate.type != "Identity" || gate.inputs.size() != 1) return input;
  const auto waits_for_input = [&](const Node* group) {
    return group->type == "NoOp" && group->control_inputs == std::vector{gate.inputs[0].node};
  };
  return std::ranges::all_of(gate.control_inputs, waits_for_input) ? gate.inputs[0] : input;
}

}  // namespace

std::string_view legacy_op(const Node& node) {
  const std::string_view type = node.type;
  return type.starts_with("Ref") && !has_trait(node, Trait::application) ? type.substr(3) : type;
}

Nesting::Nesting(const Subgraph& subgraph, const Substitution& replace)
    : replace_(replace), fed_(subgraph.feeds.begin(), subgraph.feeds.end()) {
  collect(subgraph);
  arrays_are_cells_ = std::ranges::any_of(order_, [](const Node* node) { return node->type == "TensorArrayGradV3"; });
  for (const auto find : {&Nesting::find_loop_variable, &Nesting::find_loop_exit}) {
    for (Node* node : order_) at_node(*node, [&] { (this->*find)(*node); });
  }
  sort();
  for (Node* node : order_) at_node(*node, [&] { place(*node); });

  const auto require_outside_loops = [&](const Node& node, const Context* context) {
    at_node(node,
            [&] { require(frame_of(context) == &root_, "a node inside a loop cannot be fetched or run by itself"); });
  };
  for (const Output& fetch : subgraph.fetches) {
    require_outside_loops(*fetch.node, context_of(replaced(fetch)));
    note_use(nullptr, resolve(fetch));
  }
  for (Node* target : subgraph.targets) {
    if (!is_fed(target)) require_outside_loops(*target, vertices_.at(replace_(target)).context);
  }
}

Output Nesting::replaced(Output output) const { return is_fed(output) ? output : replace_(output); }

bool Nesting::is_fed(Node* node) const {
  for (int i = 0; i < std::ssize(node->outputs); ++i) {
    if (!is_fed({node, i})) return false;
  }
  return !node->outputs.empty() && node->effect < Effect::visible;
}

void Nesting::collect(const Subgraph& subgraph) {
  const auto keep = [&](Node* node) {
    if (vertices_.try_emplace(node).second) order_.push_back(node);
  };
  const auto follow = [&](const std::vector<Output>& inputs, const std::vector<Node*>& control_inputs, Vertex& vertex) {
    for (const Output& input : inputs) {
      if (!is_fed(vertex.inputs.emplace_back(replaced(input)))) keep(vertex.inputs.back().node);
    }
    for (Node* before : control_inputs) {
      if (!is_fed(before)) keep(vertex.control_inputs.emplace_back(replace_(before)));
    }
  };
  Vertex whole_run;
  follow(subgraph.fetches, subgraph.targets, whole_run);
  for (size_t i = 0; i < order_.size(); ++i) {
    const Node& node = *order_[i];
    std::vector<Output> inputs = node.inputs;
    if (legacy_op(node) == "Exit" && inputs.size() == 1) inputs[0] = without_gate(inputs[0]);
    follow(inputs, node.control_inputs, vertices_[&node]);
  }
  std::ranges::sort(order_, {}, &Node::id);
}

void Nesting::find_loop_variable(Node& merge) {
  const std::string_view op = legacy_op(merge);
  Vertex& vertex = vertices_[&merge];
  const size_t arity = op == "Switch" ? 2 : 1;
  if (op == "Switch" || op == "Enter" || op == "Exit" || op == "NextIteration" || op == "LoopCond") {
    require(vertex.inputs.size() == arity, "{} takes {} inputs, not {}", merge.type, arity, vertex.inputs.size());
  }
  if (op == "Enter") (vertex.loop = &loops_[merge.attr<std::string>("frame_name")])->enters.push_back(&merge);
  if (op != "Merge") return;
  const auto input_from = [&](std::string_view wanted) {
    const auto found = std::ranges::find_if(
        vertex.inputs, [&](Output input) { return !is_fed(input) && legacy_op(*input.node) == wanted; });
    return found != vertex.inputs.end() ? found->node : nullptr;
  };
  Node* const enter = input_from("Enter");
  Node* const next = input_from("NextIteration");
  if (next == nullptr) return;
  require(enter != nullptr && vertex.inputs.size() == 2, "a loop's Merge must join one Enter and one NextIteration");
  vertex.loop = &loops_[enter->attr<std::string>("frame_name")];
  vertex.variable = static_cast<int>(vertex.loop->variables.size());
  vertex.loop->variables.push_back({enter, &merge, next});
  vertex.loop->whole.outputs.push_back(merge.outputs.at(0));
}

void Nesting::find_loop_exit(Node& node) {
  const auto variable_switched_by = [&](const Node& candidate) -> const Vertex* {
    if (legacy_op(candidate) != "Switch" || !vertices_.contains(&candidate)) return nullptr;
    const std::vector<Output>& inputs = vertices_[&candidate].inputs;
    if (is_fed(inputs[1]) || inputs[1].node->type != "LoopCond") return nullptr;
    require(!is_fed(inputs[0]) && vertices_[inputs[0].node].variable >= 0, "a loop's Switch must follow its Merge");
    const Vertex& merge = vertices_[inputs[0].node];
    require(merge.loop->condition == nullptr || merge.loop->condition == inputs[1].node, "a loop has two conditions");
    merge.loop->condition = inputs[1].node;
    return &merge;
  };
  Vertex& vertex = vertices_[&node];
  if (const Vertex* merge = variable_switched_by(node)) vertex.loop = merge->loop;
  if (legacy_op(node) != "Exit") return;
  const Output input = vertex.inputs[0];
  const Vertex* merge = is_fed(input) || input.index != 0 ? nullptr : variable_switched_by(*input.node);
  require(merge != nullptr, "an Exit must take the false output of a loop's Switch");
  vertex.loop = merge->loop;
  vertex.variable = merge->variable;
  Node& whole = vertex.loop->whole;
  whole.type = "While";
  whole.origin = &vertex.loop->condition->source();
  vertices_[&whole].loop = vertex.loop;
}

// A loop starts when all of its variables have entered, and has ended before any of them leaves.
std::vector<Node*> Nesting::prerequisites(Node& node) const {
  const Vertex& vertex = vertices_.at(&node);
  const std::string_view op = legacy_op(node);
  std::vector<Node*> nodes = vertex.control_inputs;
  const auto add_inputs_of = [&](const Vertex& consumer) {
    for (const Output& input : consumer.inputs) {
      if (!is_fed(input)) nodes.push_back(input.node);
    }
  };
  if (vertex.loop == nullptr || op == "Switch") {
    add_inputs_of(vertex);
  } else if (op == "Exit") {
    nodes.push_back(&vertex.loop->whole);
  } else if (op == "Enter") {
    add_inputs_of(vertex);
    for (const Loop::Variable& variable : vertex.loop->variables) {
      const Vertex& enter = vertices_.at(variable.enter);
      add_inputs_of(enter);
      nodes.insert(nodes.end(), enter.control_inputs.begin(), enter.control_inputs.end());
    }
  } else if (op == "Merge") {
    nodes.push_back(vertex.loop->variables[vertex.variable].enter);
  } else {
    nodes = vertex.loop->enters;
    nodes.push_back(vertex.loop->condition);
    for (const Loop::Variable& variable : vertex.loop->variables)
      nodes.insert(nodes.end(), {variable.merge, variable.next});
  }
  return nodes;
}

void Nesting::sort() {
  std::unordered_map<const Node*, bool> is_done;
  std::vector<std::pair<Node*, std::vector<Node*>>> stack;  // A node, and the prerequisites yet to be visited.
  const auto visit = [&](Node* node) {
    const auto [entry, is_new] = is_done.try_emplace(node, false);
    if (is_new) stack.emplace_back(node, prerequisites(*node));
    at_node(*node, [&] { require(is_new || entry->second, "the graph has a cycle: this node depends on itself"); });
  };
  for (Node* start : std::exchange(order_, {})) {
    for (visit(start); !stack.empty();) {
      auto& [node, pending] = stack.back();
      if (pending.empty()) {
        is_done[node] = true;
        order_.push_back(node);
        stack.pop_back();
      } else {
        Node* const next = pending.back();
        pending.pop_back();
        visit(next);
      }
    }
  }
}

const Context* Nesting::child(const Context* parent, Output predicate, bool is_true_side, const Loop* loop) const {
  require(parent->depth < kDeepestNesting, "branches and loops are nested more than {} deep", kDeepestNesting);
  const void* owner = loop != nullptr ? static_cast<const void*>(loop) : predicate.node;
  const Context context = {parent, parent->depth + 1, predicate, is_true_side, loop};
  return &contexts_.try_emplace({parent, owner, predicate.index, is_true_side}, context).first->second;
}

const Context* Nesting::context_of(Output output) const {
  if (is_fed(output)) return &root_;
  const Vertex& vertex = vertices_.at(output.node);
  if (vertex.predicate.node == nullptr) return vertex.context;
  const bool is_true_side = output.index == 1;
  // TensorFlow's gradients switch some values a second time, which changes nothing.
  for (const Context* outer = vertex.context; outer != nullptr; outer = outer->parent) {
    if (outer->predicate == vertex.predicate && outer->is_true_side == is_true_side) return vertex.context;
  }
  return child(vertex.context, vertex.predicate, is_true_side, nullptr);
}

const Context* Nesting::joint_context(const Vertex& vertex) const {
  const Context* context = &root_;
  for (const Output& input : vertex.inputs) context = innermost(context, context_of(input));
  for (const Node* before : vertex.control_inputs) context = innermost(context, vertices_.at(before).context);
  return context;
}

Output Nesting::resolve(Output output) const {
  output = replaced(output);
  if (is_fed(output)) return output;
  const Output routed = vertices_.at(output.node).routed;
  return routed.node != nullptr ? routed : output;
}

std::vector<Item*> Nesting::resolve(Node* node) const {
  if (is_fed(node)) return {};
  const Vertex& vertex = vertices_.at(replace_(node));
  std::vector<Item*> items = vertex.waits_for;
  if (Item* item = vertex.routed.node != nullptr ? item_of(vertex.routed) : vertex.item) items.push_back(item);
  return items;
}

std::vector<Item*> Nesting::waits_of(const Vertex& vertex, const std::vector<Output>& inputs) const {
  std::vector<Item*> items;
  const auto include = [&](const std::vector<Item*>& more) { items.insert(items.end(), more.begin(), more.end()); };
  for (Node* before : vertex.control_inputs) include(resolve(before));
  for (const Output& input : inputs) {
    if (!is_fed(input)) include(vertices_.at(input.node).waits_for);
  }
  std::ranges::sort(items, {}, &Item::position);
  items.erase(std::unique(items.begin(), items.end()), items.end());
  return items;
}

void Nesting::route(Vertex& vertex, Output value) {
  vertex.waits_for = waits_of(vertex, vertex.inputs);
  vertex.routed = resolve(value);
}

void Nesting::note_use(Item* user, Output value) {
  Item* source = value.node != nullptr ? item_of(value) : nullptr;
  if (source == nullptr) return;
  source->uses.push_back({user, value.index});
  if (user != nullptr) user->sources.push_back(source);
}

Item& Nesting::add_item(Node& node, Vertex& vertex, const std::vector<Output>& inputs) {
  Item& item = items_.emplace_back(Item{.node = &node,
                                        .context = vertex.context,
                                        .control_inputs = waits_of(vertex, inputs),
                                        .stage = vertex.stage,
                                        .position = static_cast<int>(items_.size())});
  for (const Output& input : inputs) note_use(&item, item.inputs.emplace_back(resolve(input)));
  for (const Context* outer = item.context; outer != nullptr; outer = outer->parent) note_use(&item, outer->predicate);
  for (Item* before : item.control_inputs) {
    before->uses.push_back({&item, -1});
    item.sources.push_back(before);
  }
  ordered_items_.push_back(vertex.item = &item);
  return item;
}

void Nesting::place(Node& node) {
  Vertex& vertex = vertices_.at(&node);
  for (const Node* before : prerequisites(node)) vertex.stage = std::max(vertex.stage, vertices_.at(before).stage);
  const std::string_view op = legacy_op(node);
  if (op == "Merge") return place_merge(node, vertex);
  if (vertex.loop != nullptr && &node == &vertex.loop->whole) return place_loop(vertex);
  if (op == "Exit") {
    vertex.context = vertices_.at(&vertex.loop->whole).context;
    vertex.routed = {&vertex.loop->whole, vertex.variable};
    return;
  }
  if (op == "ControlTrigger") return place_trigger(node, vertex);
  vertex.context = joint_context(vertex);
  if (op == "Enter") {
    for (const Loop::Variable& variable : vertex.loop->variables) {
      vertex.context = innermost(vertex.context, joint_context(vertices_.at(variable.enter)));
    }
    vertex.context = child(vertex.context, {}, false, vertex.loop);
  }
  if (op == "Switch" && vertex.loop == nullptr) {
    // The Switches of one conditional may take their predicate from before or after an Identity.
    vertex.predicate = resolve(vertex.inputs[1]);
    while (!is_fed(vertex.predicate) && vertex.predicate.node->type == "Identity" &&
           vertex.predicate.node->inputs.size() == 1) {
      const Vertex& identity = vertices_.at(vertex.predicate.node);
      if (!identity.control_inputs.empty()) vertex.control_inputs.push_back(vertex.predicate.node);
      vertex.predicate = resolve(identity.inputs[0]);
    }
  }
  const bool is_plain_identity = node.type == "Identity" && vertex.context != &root_ && vertex.inputs.size() == 1 &&
                                 vertex.control_inputs.empty() && !resolve(vertex.inputs[0]).info().is_ref;
  if (is_plain_identity || op == "Switch" || op == "Enter" || op == "NextIteration" || op == "LoopCond") {
    return route(vertex, vertex.inputs[0]);
  }
  if (!takes_tensor_array(node) || arrays_are_cells_ || vertex.inputs.empty()) {
    add_item(node, vertex, vertex.inputs);
    return;
  }
  add_item(node, vertex, {vertex.inputs.begin() + 1, vertex.inputs.end()}).array = resolve(vertex.inputs[0]).node;
}

void Nesting::place_merge(Node& node, Vertex& vertex) {
  if (vertex.loop != nullptr) {
    vertex.context = vertices_.at(vertex.loop->variables[vertex.variable].enter).context;
    return;
  }
  require(!vertex.inputs.empty(), "a Merge needs an input");
  std::vector<const Context*> sides;
  for (const Output& input : vertex.inputs) sides.push_back(context_of(input));
  // An input that is live whenever any is, such as one that is fed, will always do.
  const auto ready = std::ranges::find_if(sides, [&](const Context* side) {
    return std::ranges::all_of(sides, [&](const Context* other) { return encloses(side, other); });
  });
  if (ready != sides.end()) {
    const int index = static_cast<int>(ready - sides.begin());
    vertex.context = *ready;
    add_item(node, vertex, {vertex.inputs[index]}).first_input_index = index;
    return;
  }
  require(sides.size() == 2 && sides[0]->parent == sides[1]->parent && sides[0]->predicate == sides[1]->predicate &&
              sides[0]->predicate.node != nullptr,
          "a Merge must join the two sides of one predicate");
  const int first = sides[0]->is_true_side ? 0 : 1;
  vertex.context = sides[0]->parent;
  ++vertex.stage;
  Item& item = add_item(node, vertex, {vertex.inputs[first], vertex.inputs[1 - first]});
  item.first_input_index = first;
  note_use(&item, item.predicate = sides[0]->predicate);
}

// Like a Merge, it comes after the conditionals that it reaches into.
void Nesting::place_trigger(Node& node, Vertex& vertex) {
  vertex.context = &root_;
  for (const Node* before : vertex.control_inputs) {
    vertex.context = innermost(vertex.context, frame_of(vertices_.at(before).context));
  }
  ++vertex.stage;
  add_item(node, vertex, {});
}

void Nesting::place_loop(Vertex& vertex) {
  Loop& loop = *vertex.loop;
  std::vector<Output> inputs;
  for (const Loop::Variable& variable : loop.variables) inputs.push_back({variable.enter, 0});
  for (const Loop::Variable& variable : loop.variables) inputs.push_back({variable.next, 0});
  inputs.push_back({loop.condition, 0});
  const Context* inside = context_of(inputs[0]);
  for (const Output& input : inputs) {
    require(is_fed(input) || context_of(input) == inside, "'{}' is not directly in this loop's frame", input.name());
  }
  vertex.context = inside->parent;
  add_item(loop.whole, vertex, inputs).loop = &loop;
}

}  // namespace engine::internal
