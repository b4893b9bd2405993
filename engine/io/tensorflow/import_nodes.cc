// Turning NodeDefs into the Nodes of a graph or of a function body.
#include "engine/io/tensorflow/import_nodes.h"

#include <algorithm>

#include "engine/graph/infer.h"
#include "engine/graph/op_def.h"

namespace engine::internal {
namespace {

// Bounds the memory that one edge from an unknown op can ask for.
constexpr int kMostUncountedOutputs = 4096;

// Runs `work`, and adds the node to what it throws.
void at_def(const proto::NodeDef& def, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (!error.site().node.empty()) throw;
    throw Error(error.code(), error.cause(), {.node = def.name(), .op = def.op()});
  }
}

}  // namespace

Node& NodeImporter::node(const Edge& edge) const {
  if (const auto inside = positions_.find(edge.node); inside != positions_.end()) return *nodes_[inside->second];
  const auto outside = outside_.find(edge.node);
  if (outside == outside_.end()) fail(ErrorCode::not_found, "the input '{}' is not a node of the graph", edge.node);
  return *outside->second;
}

int NodeImporter::named_output_index(const Node& producer, const Edge& edge) {
  if (const auto uncounted = uncounted_.find(edge.node); uncounted != uncounted_.end()) {
    auto& indices = uncounted->second;
    return indices.try_emplace({edge.output_name, edge.index}, indices.size()).first->second;
  }
  const std::vector<const ArgDef*> args = output_args(producer);
  int position = 0;
  for (size_t i = 0; i < args.size(); ++i) {
    if (args[i]->name == edge.output_name && position++ == edge.index) return static_cast<int>(i);
  }
  fail(ErrorCode::not_found, "the {} node '{}' has no output '{}:{}'", producer.type, edge.node, edge.output_name,
       edge.index);
}

Output NodeImporter::output(const Edge& edge) {
  Node& producer = node(edge);
  int index = edge.index;
  if (!edge.output_name.empty() && positions_.contains(edge.node)) {
    // A function that is called by its own name has outputs of its own names.
    const bool is_direct_call = producer.type != defs_[positions_.at(edge.node)].op();
    const Attr* names = is_direct_call ? find_attr(producer.attrs, kOutputNamesAttr) : nullptr;
    if (names != nullptr) {
      const auto& list = names->as<std::vector<std::string>>();
      index = static_cast<int>(std::ranges::find(list, edge.output_name) - list.begin());
    } else {
      index = named_output_index(producer, edge);
    }
  }
  if (index >= std::ssize(producer.outputs)) {
    require(uncounted_.contains(edge.node) && index < kMostUncountedOutputs,
            "the input '{}:{}' does not exist: that {} node has {} outputs", edge.node, index, producer.type,
            producer.outputs.size());
    producer.outputs.resize(index + 1);
  }
  return {&producer, index};
}

bool NodeImporter::is_back_edge(const proto::NodeDef& consumer, const Edge& edge) const {
  if (edge.is_control || (consumer.op() != "Merge" && consumer.op() != "RefMerge")) return false;
  const auto producer = positions_.find(edge.node);
  if (producer == positions_.end()) return false;
  const std::string& op = defs_[producer->second].op();
  return op == "NextIteration" || op == "RefNextIteration";
}

// Depth first, so that a sorted file keeps its order.
std::vector<int> NodeImporter::dependency_order() const {
  enum class State : char { unseen, open, done };
  struct Visit {
    int position;
    int next_input = 0;
  };
  std::vector<State> states(defs_.size(), State::unseen);
  std::vector<int> order;
  std::vector<Visit> stack;
  for (int root = 0; root < defs_.size(); ++root) {
    if (states[root] == State::unseen) stack.push_back({root});
    while (!stack.empty()) {
      Visit& visit = stack.back();
      const proto::NodeDef& def = defs_[visit.position];
      states[visit.position] = State::open;
      if (visit.next_input == def.input_size()) {
        states[visit.position] = State::done;
        order.push_back(visit.position);
        stack.pop_back();
        continue;
      }
      const Edge edge(def.input(visit.next_input++));
      const auto producer = positions_.find(edge.node);
      if (producer == positions_.end() || is_back_edge(def, edge)) continue;
      require(states[producer->second] != State::open,
              "the graph has a cycle: '{}' takes an input from '{}', which "
              "depends on it",
              def.name(), edge.node);
      if (states[producer->second] == State::unseen) stack.push_back({producer->second});
    }
  }
  return order;
}

void NodeImporter::connect_and_infer(const proto::NodeDef& def, Node& node) {
  // Stands for the back edges. Later iterations of a loop keep the type, but may change the shape and the value.
  Node later_iteration;
  for (const std::string& input : def.input()) {
    const Edge edge(input);
    if (edge.is_control) {
      node.control_inputs.push_back(&this->node(edge));
    } else if (is_back_edge(def, edge)) {
      later_iteration.outputs.resize(1);
      node.inputs.push_back({&later_iteration, 0});
    } else {
      node.inputs.push_back(output(edge));
    }
  }
  for (const Output& input : node.inputs) {
    if (later_iteration.outputs.empty() || input.node == &later_iteration) continue;
    const TensorInfo& first = input.info();
    later_iteration.outputs[0] = {.dtype = first.dtype, .element_dtype = first.element_dtype, .is_ref = first.is_ref};
  }
  try {
    infer(node);
  } catch (const Error&) {  // The compiler infers again, and so reports this if a run needs the node.
    if (!node.outputs.empty()) return;
    uncounted_[def.name()];
    node.outputs.resize(1);
  }
}

void NodeImporter::run(const std::function<void(const proto::NodeDef&, Node&)>& describe) {
  // The nodes are drafted here, so that a failure leaves the graph as it was.
  std::vector<Node> drafts(defs_.size());
  positions_.reserve(defs_.size());
  for (int i = 0; i < defs_.size(); ++i) {
    const std::string& name = defs_[i].name();
    require(!name.empty(), "a node of the op '{}' has no name", defs_[i].op());
    if (!positions_.emplace(name, i).second) fail(ErrorCode::already_exists, "two nodes are named '{}'", name);
    if (graph_.find(name) != nullptr) {
      fail(ErrorCode::already_exists, "the graph already has a node named '{}'; import under a prefix", name);
    }
    nodes_.push_back(&drafts[i]);
  }

  const std::vector<int> order = dependency_order();
  for (const int i : order) {
    const proto::NodeDef& def = defs_[i];
    Node& draft = drafts[i];
    draft.name = def.name();
    draft.device = def.device();
    draft.imported = true;
    draft.graph = &graph_;
    at_def(def, [&] {
      describe(def, draft);
      connect_and_infer(def, draft);
    });
  }
  for (int i = 0; i < defs_.size(); ++i) {
    size_t slot = 0;
    for (const std::string& input : defs_[i].input()) {
      const Edge edge(input);
      if (is_back_edge(defs_[i], edge)) at_def(defs_[i], [&] { drafts[i].inputs[slot] = output(edge); });
      if (!edge.is_control) ++slot;
    }
  }

  for (const int i : order) nodes_[i] = &graph_.add(std::move(drafts[i]));
  const auto relocate = [&](Node*& node) {
    const bool is_draft = !std::less()(node, drafts.data()) && std::less()(node, drafts.data() + drafts.size());
    if (is_draft) node = nodes_[node - drafts.data()];
  };
  for (Node* node : nodes_) {
    for (Output& input : node->inputs) relocate(input.node);
    for (Node*& input : node->control_inputs) relocate(input);
  }
}

}  // namespace engine::internal
