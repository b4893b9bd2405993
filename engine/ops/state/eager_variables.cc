// The process's list of eager variables.
#include "engine/ops/state/eager_variables.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "engine/graph/build.h"
#include "engine/ops/precision.h"

namespace engine::internal {
namespace {

// Set when a variable goes, which may happen on any thread and after the registry has gone.
std::atomic<bool> name_was_freed = false;

struct Registry {
  std::recursive_mutex mutex;
  std::map<std::string, std::weak_ptr<Node>> reads;  // The nodes that Variables stand for, by name.
  size_t size_after_sweep = 0;
  std::map<std::string, Tensor> waiting;
  std::map<std::string, int> first_untried;  // For each name, the suffixes below this one are taken.

  bool is_taken(const std::string& name) const {
    const auto exact = reads.find(name);
    if (exact != reads.end() && !exact->second.expired()) return true;
    const std::string scope = name + '/';
    for (auto inner = reads.lower_bound(scope); inner != reads.end() && inner->first.starts_with(scope); ++inner) {
      if (!inner->second.expired()) return true;
    }
    return false;
  }

  void sweep() {
    if (reads.size() < 2 * size_after_sweep) return;
    std::erase_if(reads, [](const auto& entry) { return entry.second.expired(); });
    size_after_sweep = reads.size();
  }
};

Registry& registry() {
  static Registry instance;
  return instance;
}

}  // namespace

std::string free_eager_name(const std::string& name) {
  Registry& all = registry();
  const std::lock_guard guard(all.mutex);
  if (!all.is_taken(name)) return name;
  if (name_was_freed.exchange(false)) all.first_untried.clear();
  int& suffix = all.first_untried.try_emplace(name, 1).first->second;
  while (all.is_taken(text("{}_{}", name, suffix))) ++suffix;
  return text("{}_{}", name, suffix);
}

Variable add_eager_variable(const std::string& name, const std::function<Variable(const std::string&)>& make) {
  Registry& all = registry();
  const std::lock_guard guard(all.mutex);
  const std::string free_name = free_eager_name(name);
  Variable made = make(free_name);
  if (const auto saved = all.waiting.find(free_name); saved != all.waiting.end()) {
    // Release 0.1 saved the slots of 16-bit variables in 16 bits.
    const bool widens = !made.trainable() && compute_type(saved->second.dtype()) == made.dtype();
    const Tensor value = widens ? saved->second.cast(made.dtype()) : saved->second;
    require(value.dtype() == made.dtype() && value.shape() == made.shape(),
            "the variable '{}' is {} {}, but in the checkpoint that was restored it is {} {}", free_name, made.dtype(),
            made.shape(), value.dtype(), value.shape());
    static_cast<void>(assign(made, value));
    all.waiting.erase(saved);
  }
  all.sweep();
  Node& read = *Access::output(made).node;
  all.reads[free_name] = read.weak_from_this();
  read.kept_alive.emplace_back(new Node, [](const Node* token) {
    name_was_freed = true;
    delete token;
  });
  return made;
}

std::vector<Variable> eager_variables(std::string_view scope) {
  const std::string prefix = std::string(scope) + (scope.empty() || scope.ends_with('/') ? "" : "/");
  std::vector<Variable> variables;
  const std::lock_guard guard(registry().mutex);
  for (const auto& [name, weak_read] : registry().reads) {
    const std::shared_ptr<Node> read = weak_read.lock();
    if (read && (prefix.empty() || (name + '/').starts_with(prefix))) {
      variables.emplace_back(Access::value({read.get(), 0}));
    }
  }
  std::sort(variables.begin(), variables.end(),
            [](const Value& a, const Value& b) { return Access::output(a).node->id < Access::output(b).node->id; });
  return variables;
}

void restore_when_made(std::map<std::string, Tensor> values) {
  const std::lock_guard guard(registry().mutex);
  registry().waiting = std::move(values);
}

std::map<std::string, Tensor> values_waiting_for_variables() {
  const std::lock_guard guard(registry().mutex);
  return registry().waiting;
}

}  // namespace engine::internal
