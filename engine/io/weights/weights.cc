// Matching a model's variables with the tensors of a file.
#include "engine/weights.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "engine/array.h"
#include "engine/core/files.h"
#include "engine/core/regex.h"
#include "engine/inputs.h"
#include "engine/io/checkpoint/stored_variables.h"
#include "engine/io/foreign_files.h"
#include "engine/io/weights/safetensors.h"
#include "engine/runtime/immediate.h"
#include "engine/runtime/session_state.h"
#include "engine/runtime/weight_resets.h"

namespace engine {

using namespace internal;

namespace {

using Axes = std::vector<int64_t>;

// Where a file keeps a variable. The variable is transpose(stored, perm).
struct Place {
  std::string name;
  Axes perm;
};

// `replacement`, with each $N for that group of the match.
std::string substituted(const WeightRule& rule, Regex::Groups groups) {
  std::string result;
  for (size_t at = 0; at < rule.replacement.size(); ++at) {
    const auto group = static_cast<size_t>(rule.replacement[at + 1] - '0');
    if (rule.replacement[at] != '$' || group > 9) {
      result += rule.replacement[at];
      continue;
    }
    require(group < groups.size(), "the pattern has no group {}", group);
    result += groups[group];
    ++at;
  }
  return result;
}

void apply_rule(const WeightRule& rule, const StoredVariables& variables, std::map<std::string, Place>& places) {
  Axes in_order(rule.perm.size());
  std::iota(in_order.begin(), in_order.end(), 0);
  require(std::ranges::is_permutation(rule.perm, in_order), "the axes {} are no permutation", list_text(rule.perm));
  const Regex pattern(rule.pattern);
  for (auto& [variable, place] : places) {
    if (!rule.perm.empty() && variables.at(variable).state().shape().rank() != std::ssize(rule.perm)) continue;
    std::string renamed;
    const char* rest = nullptr;
    pattern.for_each_match(place.name, [&, &place = place](Regex::Groups groups) {
      renamed.append(rest != nullptr ? rest : place.name.data(), groups[0].data()) += substituted(rule, groups);
      rest = groups[0].data() + groups[0].size();
    });
    if (rest == nullptr) continue;
    place.name = renamed.append(rest, std::as_const(place.name).data() + place.name.size());
    if (rule.perm.empty()) continue;
    if (place.perm.empty()) place.perm = in_order;
    for (int64_t& axis : place.perm) axis = rule.perm[axis];
  }
}

// By the names of the variables.
std::map<std::string, Place> places_of(const StoredVariables& variables, const WeightsOptions& options) {
  std::map<std::string, Place> places;
  for (const auto& [name, variable] : variables) places[name].name = name;
  for (const WeightRule& rule : options.rules) {
    about(text("the rule from '{}' to '{}'", rule.pattern, rule.replacement),
          [&] { apply_rule(rule, variables, places); });
  }
  return places;
}

Tensor transposed(const Tensor& tensor, const Axes& perm) {
  if (std::ranges::is_sorted(perm)) return tensor;
  const Graph graph;
  const Scope scope = graph.as_default();
  const Value input = placeholder(tensor.dtype(), tensor.shape());
  return Session(graph).run(transpose(input, Tensor(perm)), {{input, tensor}});
}

StoredVariables weights_among(StoredVariables variables, const WeightsOptions& options, std::string_view if_none) {
  if (!options.variables) std::erase_if(variables, [](const auto& entry) { return entry.second.is_training_state; });
  if (variables.empty())
    fail(ErrorCode::failed_precondition, "{}", options.variables ? "the list of variables is empty" : if_none);
  return variables;
}

// The variables of a session or of eager mode.
struct Weights {
  Weights(const Session& session, const WeightsOptions& options)
      : variables(weights_among(variables_of(SessionState::of(session), options.variables), options,
                                "the session has no variables")),
        timeline(SessionState::of(session).timeline()),
        resets(WeightResets::of(SessionState::of(session).environment())) {}
  explicit Weights(const WeightsOptions& options)
      : variables(weights_among(variables_of_eager_mode(options.variables), options, kNoEagerVariables)),
        timeline(eager_timeline()) {}

  StoredVariables variables;
  Timeline& timeline;
  std::shared_ptr<WeightResets> resets;
};

void add_problems(std::string& message, std::string_view title, const std::vector<std::string>& items) {
  constexpr size_t kMostShown = 20;
  if (items.empty()) return;
  message += text("\n  {}:", title);
  for (size_t i = 0; i < std::min(items.size(), kMostShown); ++i) message += "\n    " + items[i];
  if (items.size() > kMostShown) message += text("\n    and {} more", items.size() - kMostShown);
}

// Empty if the tensor can be the variable's value.
std::string mismatch(const VariableState& variable, const Place& place, const Tensor& stored) {
  Shape shape = stored.shape();
  const bool turns = !place.perm.empty() && std::ssize(place.perm) == stored.rank();
  for (int axis = 0; turns && axis < stored.rank(); ++axis) shape.set(axis, stored.shape()[place.perm[axis]]);
  const bool converts = (is_floating(stored.dtype()) && is_floating(variable.dtype())) ||
                        (is_complex(stored.dtype()) && is_complex(variable.dtype()));
  if ((converts || stored.dtype() == variable.dtype()) && variable.shape().is_compatible_with(shape)) return "";
  return text("{} is {} {}, but '{}' is {} {}{}", variable.name(), variable.dtype(), variable.shape(), place.name,
              stored.dtype(), stored.shape(), turns ? text(", transposed to {}", shape) : "");
}

// A BatchNorm's count of updates is ours alone. With zeros it keeps the statistics that it is given.
bool is_update_count(const std::string& name, const NamedTensors& values) {
  constexpr std::string_view kCount = "/updates";
  return name.ends_with(kCount) && values.contains(name.substr(0, name.size() - kCount.size()) + "/moving_mean");
}

LoadedWeights load(const Weights& model, const NamedTensors& tensors, const WeightsOptions& options, bool copies) {
  const std::map<std::string, Place> places = places_of(model.variables, options);
  LoadedWeights report;
  std::vector<std::string> missing, mismatches;
  std::set<std::string_view> used;
  NamedTensors values;
  for (const auto& [name, place] : places) {
    const VariableState& variable = model.variables.at(name).state();
    if (const auto stored = tensors.find(place.name); stored != tensors.end()) {
      used.insert(place.name);
      values[name] = stored->second;
      if (std::string why = mismatch(variable, place, stored->second); !why.empty()) mismatches.push_back(why);
    } else if (is_update_count(name, values)) {
      values[name] = Tensor(variable.dtype(), variable.shape());
    } else {
      report.missing.push_back(name);
      missing.push_back(name == place.name ? name : text("{}, as '{}'", name, place.name));
    }
  }
  for (const auto& [name, tensor] : tensors) {
    if (!used.contains(name)) report.unused.push_back(name);
  }
  // A file with nothing in common with the model is the wrong one, whatever is allowed.
  std::string problems;
  add_problems(problems, "these differ in type or shape", mismatches);
  if (!options.allow_missing || used.empty()) add_problems(problems, "these variables have no tensor", missing);
  if (!options.allow_unused || used.empty()) add_problems(problems, "these tensors have no variable", report.unused);
  require(problems.empty(),
          "the weights do not fit the model; see the rules, allow_missing and allow_unused of WeightsOptions{}",
          problems);

  for (auto& [name, value] : values) {
    const Tensor fitted = transposed(value, places.at(name).perm).cast(model.variables.at(name).state().dtype());
    value = copies && fitted.data() == value.data() ? fitted.clone() : fitted;
    report.loaded.push_back(name);
  }
  const std::lock_guard between_steps(model.timeline);
  for (auto& [name, value] : values) model.variables.at(name).state().adopt(std::move(value));
  if (model.resets) ++model.resets->count;
  return report;
}

LoadedWeights load_file(const Weights& model, const std::string& path, const WeightsOptions& options) {
  const NamedTensors tensors = read_weights(path);
  LoadedWeights report;
  about(path, [&] { report = load(model, tensors, options, /*copies=*/false); });
  return report;
}

void save(const Weights& model, const std::string& path, const WeightsOptions& options) {
  NamedTensors values;  // Reads share the variables' buffers.
  std::unique_lock between_steps(model.timeline);
  for (const auto& [name, variable] : model.variables) values[name] = variable.state().read();
  between_steps.unlock();

  Safetensors contents = {.metadata = options.metadata};
  std::map<std::string, std::string> owners;
  for (const auto& [name, place] : places_of(model.variables, options)) {
    const auto [owner, is_first] = owners.emplace(place.name, name);
    require(is_first, "cannot write {}: the rules give both '{}' and '{}' the name '{}'", path, owner->second, name,
            place.name);
    Axes back(place.perm.size());
    for (int64_t axis = 0; axis < std::ssize(back); ++axis) back[place.perm[axis]] = axis;
    contents.tensors[place.name] = transposed(values.at(name), back);
  }
  if (extension_of(path) != ".npz") return write_safetensors(contents, path);
  require(options.metadata.empty(), "cannot write {}: an .npz file has no metadata", path);
  write_npz(contents.tensors, path);
}

}  // namespace

LoadedWeights load_weights(const Session& session, const std::string& path, const WeightsOptions& options) {
  return load_file(Weights(session, options), path, options);
}

LoadedWeights assign_weights(const Session& session, const NamedTensors& tensors, const WeightsOptions& options) {
  return load(Weights(session, options), tensors, options, /*copies=*/true);
}

void save_weights(const Session& session, const std::string& path, const WeightsOptions& options) {
  save(Weights(session, options), path, options);
}

LoadedWeights load_weights(const std::string& path, const WeightsOptions& options) {
  return load_file(Weights(options), path, options);
}

LoadedWeights assign_weights(const NamedTensors& tensors, const WeightsOptions& options) {
  return load(Weights(options), tensors, options, /*copies=*/true);
}

void save_weights(const std::string& path, const WeightsOptions& options) { save(Weights(options), path, options); }

}  // namespace engine
