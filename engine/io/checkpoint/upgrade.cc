// Renaming the layers of a checkpoint, and adding to one of release 0.1 what training needs to go on.
#include "engine/io/checkpoint/upgrade.h"

#include <algorithm>
#include <functional>
#include <sstream>
#include <utility>

#include "engine/device/random_state.h"
#include "engine/device/seeded_streams.h"
#include "engine/ops/precision.h"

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

Renaming inverse(const Renaming& renaming) {
  Renaming back;
  for (const auto& [from, to] : renaming) back.emplace(to, from);
  return back;
}

void rename_layers(Checkpoint& checkpoint, const Renaming& to_new) {
  const Renaming to_old = inverse(to_new);
  const auto rename = [&](Tensors& tensors, const std::function<size_t(const std::string&)>& start_of_scope) {
    Tensors upgraded;
    for (const auto& [name, tensor] : tensors) {
      const size_t start = start_of_scope(name);
      const std::string then = name.substr(start), now = renamed(then, to_new);
      // What belongs to a layer that the model lacks must not pass for another that has its name today.
      const bool has_layer = renamed(now, to_old) == then;
      upgraded.emplace(has_layer ? name.substr(0, start) + now : name + " (as it was saved)", tensor);
    }
    tensors = std::move(upgraded);
  };
  rename(checkpoint.other_variables,
         [&](const std::string& name) { return start_of_weight(name, checkpoint.trainable_variables); });
  rename(checkpoint.trainable_variables, [](const std::string&) { return size_t{0}; });
  rename(checkpoint.kernel_states, [](const std::string& key) { return key.find(':') + 1; });
}

// If `variable` is a BatchNorm's count of updates, and the checkpoint has only the statistics, adds the count.
void supply_update_count(Checkpoint& checkpoint, const std::string& variable) {
  constexpr std::string_view kCount = "/updates";
  if (!variable.ends_with(kCount)) return;
  const Tensor* mean = checkpoint.find_variable(variable.substr(0, variable.size() - kCount.size()) + "/moving_mean");
  if (mean != nullptr) checkpoint.other_variables.try_emplace(variable, Tensor(mean->dtype(), mean->shape()));
}

// Release 0.1 kept the optimizer's slots for a 16-bit variable in 16 bits, and had no master copy.
void widen_slot(Checkpoint& checkpoint, const std::string& name, const WantedVariable& variable) {
  const auto saved = checkpoint.other_variables.find(name);
  if (saved == checkpoint.other_variables.end()) {
    if (variable.is_master_copy) checkpoint.other_variables[name] = Tensor(variable.dtype, variable.shape);
  } else if (saved->second.dtype() != variable.dtype && compute_type(saved->second.dtype()) == variable.dtype) {
    saved->second = saved->second.cast(variable.dtype);
  }
}

// Two models may have skipped different numbers. Names that match as they are take precedence.
void match_across_gaps(Checkpoint& checkpoint, const Tensor& record, const LayerAliases& layers,
                       const WantedVariables& variables) {
  Renaming saved;
  const auto names = record.values<std::string>();
  for (size_t i = 0; i + 1 < names.size(); i += 2) saved.emplace(names[i], names[i + 1]);
  Checkpoint matched = checkpoint;
  rename_layers(matched, saved);
  rename_layers(matched, inverse(layers.without_gaps()));
  const auto found_in = [&](const Checkpoint& candidate) {
    return std::ranges::count_if(variables, [&](auto& entry) { return candidate.find_variable(entry.first); });
  };
  if (found_in(matched) > found_in(checkpoint)) checkpoint = std::move(matched);
}

}  // namespace

void mark_layer_names(Checkpoint& checkpoint, const LayerAliases& layers) {
  const Renaming names = layers.without_gaps();
  Tensor record(DType::string, {std::ssize(names), 2});
  auto next = record.values<std::string>().begin();
  for (const auto& [name, without_gaps] : names) {
    *next++ = name;
    *next++ = without_gaps;
  }
  checkpoint.objects[kOrderOfNames] = record;
}

void gather_seeded_streams(Checkpoint& checkpoint) {
  SeededStreams streams;
  const auto gather = [&](const auto& entry) {
    const auto& [key, state] = entry;
    std::istringstream seeds(key.substr(key.find(':') + 1));
    seeds.imbue(std::locale::classic());
    int64_t seed = 0, seed2 = 0;
    char comma = 0;
    const bool is_seeded = key.starts_with(RandomState::kKind) && seeds >> seed >> comma >> seed2 && comma == ',' &&
                           seeds.eof() && (seed != 0 || seed2 != 0);
    if (!is_seeded || state.dtype() != uint64 || state.size() != 3) return false;
    streams.reserve(seed, seed2, state.template values<uint64_t>()[2]);
    return true;
  };
  if (std::erase_if(checkpoint.kernel_states, gather) > 0) {
    checkpoint.kernel_states[std::string(SeededStreams::kKind)] = streams.save_state();
  }
}

void upgrade(Checkpoint& checkpoint, const LayerAliases& layers, const WantedVariables& variables) {
  if (const auto record = checkpoint.objects.find(kOrderOfNames); record != checkpoint.objects.end()) {
    match_across_gaps(checkpoint, record->second, layers, variables);
  } else {
    rename_layers(checkpoint, inverse(layers.by_first_call));
  }
  for (const auto& [name, variable] : variables) {
    supply_update_count(checkpoint, name);
    widen_slot(checkpoint, name, variable);
  }
}

}  // namespace engine::internal
