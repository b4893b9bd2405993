// Rebuilds a graph context by context, with an If for each group of Merges and a While for each frame.
#include "engine/ops/control/legacy.h"

#include <algorithm>
#include <limits>
#include <map>
#include <ranges>
#include <tuple>
#include <utility>

#include "engine/graph/graph_data.h"
#include "engine/inputs.h"
#include "engine/ops/control/branches.h"
#include "engine/ops/control/cells.h"
#include "engine/ops/control/lists.h"
#include "engine/ops/control/loops.h"
#include "engine/ops/control/nesting.h"
#include "engine/ops/control/tensor_arrays.h"

namespace engine::internal {
namespace {

using Items = std::vector<Item*>;

// The part of a conditional that becomes one If. One conditional can need several: TensorFlow's gradient of it uses
// values from inside its branches, and also what its results were turned into.
struct Conditional {
  Output predicate;
  Items merges;
  Items members;
};

// The graph that the items of a context go into, and what has become of them.
struct Region {
  Region* parent;
  const Context* context;
  GraphData& graph;
  Body* body;  // Null for the root.

  std::unordered_map<Output, Output> values;
  struct Escaped {
    Value optional;
    TensorInfo content;
  };
  std::unordered_map<Output, Escaped> escaped;  // From the branches of an earlier If.
  std::unordered_map<const Item*, Node*> nodes;

  Scope enter() const {
    return internal::enter({.graph = graph.shared_from_this(), .name_prefix = build_context().name_prefix});
  }
};

// Functions take no references, so a reference variable crosses their borders as a resource.
Value packed(Output value) {
  return value.info().is_ref ? make_op("_RefHandle", {Access::value(value)}) : Access::value(value);
}

Output unpacked(const Value& value, const TensorInfo& like) {
  return Access::output(
      like.is_ref && value.dtype() == DType::resource ? make_op("_HandleRef", {value}, {{"T", like.dtype}}) : value);
}

// Those of `members` that `wanted` depend on.
Items needed_by(Items wanted, const Items& members) {
  std::unordered_set<const Item*> unreached(members.begin(), members.end());
  Items needed;
  while (!wanted.empty()) {
    Item* item = wanted.back();
    wanted.pop_back();
    if (unreached.erase(item) == 0) continue;
    needed.push_back(item);
    wanted.insert(wanted.end(), item->sources.begin(), item->sources.end());
  }
  std::ranges::sort(needed, {}, &Item::position);
  return needed;
}

class Structurer {
 public:
  // With `in_place`, `graph` is the one that the nodes are in, and those outside all branches and loops are not copied.
  Structurer(const Nesting& nesting, GraphData& graph, bool in_place)
      : nesting_(nesting), root_{nullptr, nesting.root(), graph, nullptr}, in_place_(in_place) {}

  Subgraph copy(const Subgraph& subgraph) {
    const Scope scope = root_.enter();
    Subgraph copy;
    for (const Output& feed : subgraph.feeds) {
      Node& source = copy_node(*feed.node, root_.graph, {}, {}, /*infer_again=*/false);
      source.outputs[feed.index].is_ref = false;
      copy.feeds.push_back(root_.values.try_emplace(feed, Output{&source, feed.index}).first->second);
    }
    emit(root_, nesting_.items());
    for (const Output& fetch : subgraph.fetches) {
      copy.fetches.push_back(at_node(*fetch.node, [&] { return value(root_, nesting_.resolve(fetch)); }));
    }
    for (Node* target : subgraph.targets) {
      for (const Item* item : nesting_.resolve(target)) copy.targets.push_back(root_.nodes.at(item));
    }
    return copy;
  }

  void record_replacements() {
    const Scope scope = root_.enter();
    emit(root_, nesting_.items());
    Substitution substitution;
    for (Node* node : nesting_.nodes()) {
      if (!is_legacy_control_flow(*node) || nesting_.context_of({node, 0}) != nesting_.root()) continue;
      for (int i = 0; i < std::ssize(node->outputs); ++i) {
        const auto made = root_.values.find(nesting_.resolve({node, i}));
        // The flow of a TensorArray has become a list, and so cannot stand for it.
        if (made == root_.values.end() || made->second.info().dtype != node->outputs[i].dtype) continue;
        if (made->second.node != node) substitution.outputs[{node, i}] = made->second;
      }
      Node* made = root_.nodes.at(nesting_.resolve(node).back());
      if (made != node) substitution.nodes[node] = made;
    }
    record_replacement(root_.graph, std::move(substitution), std::move(outermost_));
  }

 private:
  Output value(Region& region, Output old) {
    if (const auto known = region.values.find(old); known != region.values.end()) return known->second;
    return region.values[old] = bring_in(region, old);
  }

  Output bring_in(Region& region, Output old) {
    if (nesting_.context_of(old)->depth < region.context->depth) {
      const Output outer = value(*region.parent, old);
      const Output crossing = [&] {
        const Scope outside = region.parent->enter();
        return Access::output(packed(outer));
      }();
      const Scope inside = region.enter();
      return unpacked(Access::value(region.body->capture(crossing)), outer.info());
    }
    if (old.node->type == "Const" && region.body != nullptr)
      return {&copy_node(*old.node, region.graph, {}, {}, false), 0};
    for (const Region* outer = &region; outer != nullptr; outer = outer->parent) {
      const auto found = outer->escaped.find(old);
      if (found == outer->escaped.end()) continue;
      const Scope scope = region.enter();
      const auto& [optional, content] = found->second;
      const Output got = Access::output(optional_value(optional, content.dtype, content.shape));
      got.node->origin = &old.node->source();
      return got;
    }
    fail("'{}' cannot be used outside its branch or loop", old.name());
  }

  // Gives those of the nodes that `items` have become which are in the region; its function waits for the others.
  static std::vector<Node*> wait_for(Region& region, const Items& items) {
    std::vector<Node*> nodes;
    for (const Item* item : items) {
      const Region* holder = &region;
      while (holder != nullptr && !holder->nodes.contains(item)) holder = holder->parent;
      if (holder == nullptr) continue;  // It is inside the construct that is about to be built.
      Node* node = holder->nodes.at(item);
      holder == &region ? nodes.push_back(node) : region.graph.capture_control(node);
    }
    return nodes;
  }

  void emit(Region& region, const Items& members) {
    std::map<std::tuple<int, int>, Conditional> conditionals;  // By stage, and by the order of their predicates.
    std::unordered_map<const Loop*, Items> loop_members;
    std::unordered_map<Output, int> predicate_order;
    const auto conditional = [&](int stage, Output predicate) -> Conditional& {
      Conditional& found =
          conditionals[{stage, predicate_order.try_emplace(predicate, predicate_order.size()).first->second}];
      found.predicate = predicate;
      return found;
    };
    // What is inside a branch goes into the first If that needs it.
    std::unordered_map<const Item*, int> needed_at;
    Items direct;
    for (Item* item : std::views::reverse(members)) {
      const Context* inner = item->context->at_depth(region.context->depth + 1);
      if (item->context == region.context && item->predicate.node != nullptr) {
        conditional(needed_at[item] = item->stage, item->predicate).merges.push_back(item);
      } else if (item->context == region.context) {
        direct.push_back(item);
        needed_at[item] = item->stage;
      } else if (inner->loop != nullptr) {
        loop_members[inner->loop].push_back(item);
      } else {
        int stage = std::numeric_limits<int>::max();
        for (const Item::Use& use : item->uses) {
          if (needed_at.contains(use.user)) stage = std::min(stage, needed_at[use.user]);
        }
        if (stage == std::numeric_limits<int>::max()) stage = item->stage + 1;
        conditional(needed_at[item] = stage, inner->predicate).members.push_back(item);
      }
    }
    std::ranges::sort(direct, {}, [](const Item* item) { return std::pair(item->stage, item->position); });
    auto next = direct.begin();
    const auto emit_direct_before = [&](int stage) {
      for (; next != direct.end() && (*next)->stage < stage; ++next) {
        Item& item = **next;
        at_node(*item.node, [&] {
          item.loop != nullptr ? emit_loop(region, item, loop_members[item.loop]) : emit_node(region, item);
        });
      }
    };
    for (auto& [key, part] : conditionals) {
      emit_direct_before(std::get<0>(key));
      std::ranges::reverse(part.merges);
      std::ranges::reverse(part.members);
      at_node(*(part.merges.empty() ? part.members : part.merges)[0]->node, [&] { emit_conditional(region, part); });
    }
    emit_direct_before(std::numeric_limits<int>::max());
  }

  void emit_node(Region& region, const Item& item) {
    Node& old = *item.node;
    std::vector<Output> inputs;
    bool takes_a_list = false;
    for (const Output& input : item.inputs) {
      inputs.push_back(value(region, input));
      takes_a_list |= inputs.back().info().dtype == DType::variant && input.info().dtype == float32;
    }
    const std::vector<Node*> control_inputs = wait_for(region, item.control_inputs);
    std::vector<Output> outputs;
    Node* made = &old;
    if (is_legacy_control_flow(old) || takes_a_list) {
      const Scope scope = region.enter();
      std::vector<Operation> before;
      for (Node* node : control_inputs) before.push_back(Access::operation(*node));
      const Scope after = control_dependencies(before);
      const size_t first_new = region.graph.size();
      const Values results = translate(item, to_values(inputs));
      for (const Value& result : results) outputs.push_back(result.has_value() ? Access::output(result) : Output());
      const std::vector<Node*> added = region.graph.nodes(first_new);
      for (Node* node : added) node->origin = &old.source();
      made = added.back();
    } else {
      if (!in_place_ || &region != &root_)
        made = &copy_node(old, region.graph, inputs, control_inputs, &region != &root_);
      for (int i = 0; i < std::ssize(made->outputs); ++i) outputs.push_back({made, i});
    }
    for (int i = 0; i < std::ssize(outputs); ++i) {
      if (outputs[i].node != nullptr) region.values.try_emplace({&old, i}, outputs[i]);
    }
    region.nodes[&item] = made;
  }

  Values translate(const Item& item, const Values& inputs) const {
    const Node& node = *item.node;
    if (legacy_op(node) == "Merge") {
      const Value index = constant(item.first_input_index);
      return {make_op(node.outputs.at(0).is_ref ? "RefIdentity" : "Identity", inputs), index};
    }
    if (is_legacy_control_flow(node)) {
      return nesting_.arrays_are_cells() ? translate_array_op_to_cell(node, inputs)
                                         : translate_tensor_array_op(node, item.array, inputs);
    }
    require(node.type == "Identity" || node.type == "StopGradient",
            "the flow of a TensorArray cannot be computed with");
    return {make_op(node.type, inputs)};
  }

  // The outputs of members that something else uses.
  static std::vector<Output> escaping_values(const Conditional& part) {
    std::unordered_set<const Item*> inside(part.members.begin(), part.members.end());
    inside.insert(part.merges.begin(), part.merges.end());
    std::vector<Output> escaping;
    std::unordered_set<Output> seen;
    for (const Item* member : part.members) {
      for (const auto& [user, output] : member->uses) {
        if (output < 0 || inside.contains(user) || (member->node->type == "Const" && user != nullptr)) continue;
        if (seen.insert({member->node, output}).second) escaping.push_back({member->node, output});
      }
    }
    return escaping;
  }

  void emit_conditional(Region& region, const Conditional& part) {
    const std::vector<Output> escaping = escaping_values(part);
    std::unordered_map<Output, TensorInfo> contents;
    std::deque<Body> branches(2);
    for (const int side : {0, 1}) {
      const auto is_here = [&](const Context* context) {
        return context->depth > region.context->depth &&
               context->at_depth(region.context->depth + 1)->is_true_side == (side == 0);
      };
      Body& body = branches[side];
      Region branch{&region, nesting_.branch_context(region.context, part.predicate, side == 0), body.graph(), &body};
      const Scope scope = branch.enter();
      Items members;
      std::ranges::copy_if(part.members, std::back_inserter(members),
                           [&](Item* item) { return is_here(item->context); });
      emit(branch, members);
      for (const Item* merge : part.merges) {
        const Output result = value(branch, merge->inputs[side]);
        body.add_result(merge->node->outputs.at(0).is_ref ? packed(result) : Access::value(result));
        if (uses_index(*merge)) body.add_result(constant(merge->first_input_index ^ side));
        wait_for(branch, merge->control_inputs);
      }
      for (const Output& old : escaping) {
        body.add_result(is_here(nesting_.context_of(old)) ? wrap(branch, old, contents[old]) : no_optional());
      }
      // Everything here is needed, if only by a control edge or as a target.
      for (const Item* member : members) {
        if (branch.nodes.at(member)->effect >= Effect::visible) body.add_control_result(branch.nodes.at(member));
      }
    }
    const Scope scope = region.enter();
    const Operation made =
        add_branches(Selection::condition, Access::value(value(region, part.predicate)), branches, "cond");
    int next = 0;
    for (const Item* merge : part.merges) {
      region.values.try_emplace({merge->node, 0}, unpacked(made.output(next++), merge->node->outputs[0]));
      if (uses_index(*merge)) region.values.try_emplace({merge->node, 1}, Access::output(made.output(next++)));
    }
    for (const Output& old : escaping) region.escaped[old] = {made.output(next++), contents[old]};
    for (const Items* items : {&part.merges, &part.members}) {
      for (const Item* item : *items) region.nodes[item] = &Access::node(made);
    }
    if (&region == &root_) outermost_.push_back(&Access::node(made));
  }

  static bool uses_index(const Item& merge) {
    return std::ranges::any_of(merge.uses, [](const Item::Use& use) { return use.output == 1; });
  }

  Value wrap(Region& branch, Output old, TensorInfo& content) {
    if (const auto inner = branch.escaped.find(old); inner != branch.escaped.end()) {
      content = inner->second.content;
      return inner->second.optional;
    }
    const Output inside = value(branch, old);
    content = inside.info();
    return optional_of(Access::value(inside));
  }

  void emit_loop(Region& region, const Item& item, const Items& members) {
    const std::vector<Loop::Variable>& variables = item.loop->variables;
    const size_t count = variables.size();
    const auto crossing = [&](size_t k, Output value) {
      return item.node->outputs[k].is_ref ? packed(value) : Access::value(value);
    };
    const Scope scope = region.enter();
    Values initial;
    for (size_t k = 0; k < count; ++k) initial.push_back(crossing(k, value(region, item.inputs[k])));

    const auto build = [&](Body& body, std::span<const Output> results, Items wanted) {
      Region inside{&region, nesting_.context_of({variables[0].merge, 0}), body.graph(), &body};
      const Scope in_body = inside.enter();
      for (size_t k = 0; k < count; ++k) {
        const bool is_object = initial[k].dtype() == DType::variant || initial[k].dtype() == DType::resource;
        const Value argument =
            body.add_argument(loop_variable_info(initial[k], is_object ? Shape() : Shape::unknown()));
        inside.values[{variables[k].merge, 0}] = unpacked(argument, item.node->outputs[k]);
      }
      const Items control_results = wanted;
      for (const Output& result : results) wanted.push_back(nesting_.item_of(result));
      emit(inside, needed_by(std::move(wanted), members));
      for (size_t k = 0; k < results.size(); ++k) {
        const Output result = value(inside, results[k]);
        body.add_result(results.data() == &item.inputs[count] ? crossing(k, result) : Access::value(result));
      }
      for (Node* node : wait_for(inside, control_results)) body.add_control_result(node);
    };
    Body condition, body;
    build(condition, std::span(item.inputs).last(1), {});
    build(body, std::span(item.inputs).subspan(count, count), item.control_inputs);
    const Operation made = add_loop(initial, condition, body, "while");
    for (int k = 0; k < static_cast<int>(count); ++k) {
      region.values[{item.node, k}] = unpacked(made.output(k), item.node->outputs[k]);
    }
    region.nodes[&item] = &Access::node(made);
    for (const Item* member : members) region.nodes[member] = &Access::node(made);
    if (&region == &root_) outermost_.push_back(&Access::node(made));
  }

  const Nesting& nesting_;
  Region root_;
  const bool in_place_;
  std::vector<Node*> outermost_;  // The If and While nodes of the root.
};

}  // namespace

bool is_legacy_control_flow(const Node& node) {
  const std::string_view op = legacy_op(node);
  return op == "Switch" || op == "Merge" || op == "Enter" || op == "Exit" || op == "NextIteration" ||
         op == "LoopCond" || op == "TensorArrayV3" || takes_tensor_array(node);
}

std::optional<Structured> structure_control_flow(GraphData& graph, const Subgraph& subgraph) {
  const std::vector<Node*> nodes = prune(subgraph);
  const Substitution replace = replacements_for(graph, nodes);
  if (replace.empty() && std::ranges::none_of(nodes, [](Node* node) { return is_legacy_control_flow(*node); })) {
    return std::nullopt;
  }
  const Nesting nesting(subgraph, replace);
  const auto copy = std::make_shared<GraphData>();
  const Scope afresh = enter({});
  return Structured{copy, Structurer(nesting, *copy, /*in_place=*/false).copy(subgraph)};
}

void add_structured_replacements(GraphData& graph, const std::vector<Output>& values) {
  const auto guard = graph.lock();
  const Substitution replace = all_replacements(graph);
  const Nesting nesting({.fetches = values}, replace);
  for (const Node* node : nesting.nodes()) {
    if (!is_legacy_loop_gradient(*node)) continue;
    at_node(*node, [] {
      fail(ErrorCode::unimplemented,
           "a loop gradient that TensorFlow 1 wrote cannot be differentiated; take both gradients with gradients()");
    });
  }
  Structurer(nesting, graph, /*in_place=*/true).record_replacements();
}

}  // namespace engine::internal
