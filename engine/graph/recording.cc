// The thread's list of recorded nodes.
#include "engine/graph/recording.h"

#include "engine/graph/build.h"

namespace engine::internal {

struct Recording::List {
  std::vector<Operation> nodes;
  std::vector<Value> inputs;
  std::vector<int64_t> inspected;
  int recordings = 0, inspectors = 0;

  void truncate(size_t node_count, size_t input_count) {
    for (size_t i = node_count; i < nodes.size(); ++i) {
      Node& node = Access::node(nodes[i]);
      if (node.kept_alive.empty()) node.inputs.clear();
    }
    nodes.resize(node_count);
    inputs.resize(input_count);
  }
};

const std::shared_ptr<Recording::List>& Recording::thread_list() {
  thread_local const std::shared_ptr<List> list = std::make_shared<List>();
  return list;
}

Recording::Recording() : list_(thread_list()), first_node_(list_->nodes.size()), first_input_(list_->inputs.size()) {
  ++list_->recordings;
}

Recording::~Recording() {
  if (notes_inspections_ && --list_->inspectors == 0) list_->inspected.clear();
  if (--list_->recordings == 0) list_->truncate(0, 0);
}

bool Recording::is_on_this_thread() const { return list_ == thread_list(); }

int Recording::count() const { return list_->recordings; }

void Recording::forget() { list_->truncate(first_node_, first_input_); }

std::span<const Operation> Recording::operations() const { return std::span(list_->nodes).subspan(first_node_); }

void Recording::note_inspections() {
  list_->inspectors += !notes_inspections_;
  notes_inspections_ = true;
}

std::span<const int64_t> Recording::inspected() const { return list_->inspected; }

void Recording::inspect(const Node& node) {
  if (node.graph == nullptr && thread_list()->inspectors > 0) thread_list()->inspected.push_back(node.id);
}

void Recording::add(const Operation& operation, const std::vector<Value>& inputs) {
  Node& node = Access::node(operation);
  if (node.inputs.empty()) return;
  List& list = *thread_list();
  // Gradients follow an op itself, not the parts that it is lowered to.
  if (list.recordings == 0 || node.origin != nullptr) return node.inputs.clear();
  list.inputs.insert(list.inputs.end(), inputs.begin(), inputs.end());
  list.nodes.push_back(operation);
}

}  // namespace engine::internal
