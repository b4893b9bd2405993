// Renaming the layers of a checkpoint of release 0.1, and adding what BatchNorm needs to go on training.
#include "engine/io/checkpoint/upgrade.h"

#include <functional>
#include <utility>

#include "engine/ops/weights/layer_names.h"

namespace engine::internal {
namespace {

constexpr const char* kOrderOfNames = "engine/layer names";

using Tensors = std::map<std::string, Tensor>;

// Where the name of a weight begins in that of its slot, such as "optimizer/dense/kernel/m"; 0 for any other name.
size_t start_of_weight(const std::string& name, const Tensors& weights) {
  const size_t end = name.rfind('/');
  for (size_t slash = name.find('/'); slash != end; slash = name.find('/', slash + 1)) {
    if (weights.contains(name.substr(slash + 1, end - slash - 1))) return slash + 1;
  }
  return 0;
}

}  // namespace

void mark_layer_names(Checkpoint& checkpoint) { checkpoint.objects[kOrderOfNames] = Tensor("by construction"); }

void upgrade_layer_names(Checkpoint& checkpoint, GraphData* graph) {
  if (checkpoint.objects.contains(kOrderOfNames)) return;
  const Renaming to_old = names_by_first_call(graph);
  Renaming to_new;
  for (const auto& [now, then] : to_old) to_new.emplace(then, now);

  const auto rename = [&](Tensors& tensors, const std::function<size_t(const std::string&)>& start_of_scope) {
    Tensors upgraded;
    for (const auto& [name, tensor] : tensors) {
      const size_t start = start_of_scope(name);
      const std::string then = name.substr(start), now = renamed(then, to_new);
      // What belongs to a layer that the model lacks must not pass for another that has its name today.
      const bool has_layer = renamed(now, to_old) == then;
      upgraded.emplace(has_layer ? name.substr(0, start) + now : name + " (by order of first call)", tensor);
    }
    tensors = std::move(upgraded);
  };
  rename(checkpoint.other_variables,
         [&](const std::string& name) { return start_of_weight(name, checkpoint.trainable_variables); });
  rename(checkpoint.trainable_variables, [](const std::string&) { return size_t{0}; });
  rename(checkpoint.kernel_states, [](const std::string& key) { return key.find(':') + 1; });
}

void supply_update_count(Checkpoint& checkpoint, const std::string& variable) {
  constexpr std::string_view kCount = "/updates";
  if (!variable.ends_with(kCount)) return;
  const Tensor* mean = checkpoint.find_variable(variable.substr(0, variable.size() - kCount.size()) + "/moving_mean");
  if (mean != nullptr) checkpoint.other_variables.try_emplace(variable, Tensor(mean->dtype(), mean->shape()));
}

}  // namespace engine::internal
