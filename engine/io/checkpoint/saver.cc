// Moving state between a checkpoint and a session or eager mode.
#include "engine/saver.h"

#include "engine/graph/build.h"
#include "engine/graph/graph_data.h"
#include "engine/io/checkpoint/folder.h"
#include "engine/io/checkpoint/stored_variables.h"
#include "engine/io/checkpoint/upgrade.h"
#include "engine/ops/state/eager_variables.h"
#include "engine/runtime/immediate.h"
#include "engine/runtime/restoration.h"
#include "engine/runtime/session_state.h"
#include "engine/runtime/weight_resets.h"

namespace engine::train {

using namespace internal;

namespace {

void require_something(const StoredVariables& variables, const SaverOptions& options, std::string_view otherwise) {
  if (variables.empty() && options.objects.empty()) fail(ErrorCode::failed_precondition, "{}", otherwise);
}

// Reads share the variables' buffers, so this copies nothing.
Checkpoint snapshot(const StoredVariables& variables, const Environment& environment, const SaverOptions& options) {
  Checkpoint checkpoint{.kernel_states = environment.save_states()};
  for (const auto& [name, variable] : variables) {
    (variable.trainable ? checkpoint.trainable_variables : checkpoint.other_variables)[name] = variable.state().read();
  }
  for (const auto& [name, object] : options.objects) checkpoint.objects[name] = object.get().save_state();
  return checkpoint;
}

// `graph` is that of the variables, or null in eager mode.
Checkpoint read_for(const StoredVariables& variables, GraphData* graph, const std::string& file) {
  Checkpoint checkpoint = read_checkpoint_file(file);
  WantedVariables wanted;
  for (const auto& [name, variable] : variables) {
    wanted.emplace(name, WantedVariable{variable.state().dtype(), variable.state().shape(), variable.is_master_copy});
  }
  if (graph == nullptr) gather_seeded_streams(checkpoint);
  upgrade(checkpoint, layer_aliases(graph), wanted);
  return checkpoint;
}

void require_fit(const Checkpoint& checkpoint, const StoredVariables& variables, const SaverOptions& options) {
  for (const auto& [name, variable] : variables) variable.state().require_fit(checkpoint.variable(name));
  for (const auto& [name, object] : options.objects) {
    if (!checkpoint.objects.contains(name)) fail(ErrorCode::not_found, "the checkpoint has no object '{}'", name);
  }
  if (options.variables) return;
  // A model for inference lacks the optimizer's variables, but one that lacks a weight is another model.
  for (const auto& [name, value] : checkpoint.trainable_variables) {
    require(variables.contains(name),
            "the checkpoint has the trainable variable '{}', which the model lacks; a layer makes its variables when "
            "it is first called, and SaverOptions::variables restores a part",
            name);
  }
}

// Only the last step cannot be undone, and it cannot fail.
void apply(const Checkpoint& checkpoint, const std::string& file, const StoredVariables& variables,
           Environment& environment, const SaverOptions& options) {
  try {
    require_fit(checkpoint, variables, options);
    Restoration restoration;
    for (const auto& [name, object] : options.objects) restoration.restore(name, object, checkpoint.objects.at(name));
    environment.restore_states(checkpoint.kernel_states);
    restoration.commit();
  } catch (const Error& error) {
    fail(error.code(), "cannot restore '{}': {}", file, error.cause());
  }
  for (const auto& [name, variable] : variables) variable.state().adopt(checkpoint.variable(name));
}

}  // namespace

Saver::Saver(SaverOptions options) : options_(std::move(options)), files_(std::make_shared<SavedFiles>()) {
  require(options_.max_to_keep >= 0, "max_to_keep cannot be negative, but is {}", options_.max_to_keep);
}

std::string Saver::save(const Session& session, const std::string& folder) const {
  SessionState& state = SessionState::of(session);
  const StoredVariables variables = variables_of(state, options_.variables);
  require_something(variables, options_, "the session has no variables to save");
  std::unique_lock between_steps(state.timeline());
  Checkpoint checkpoint = snapshot(variables, state.environment(), options_);
  between_steps.unlock();
  mark_layer_names(checkpoint, layer_aliases(&Access::data(state.graph())));
  return files_->add(folder, checkpoint, options_.max_to_keep);
}

void Saver::restore(const Session& session, const std::string& path) const {
  SessionState& state = SessionState::of(session);
  const std::string file = checkpoint_file(path);
  const StoredVariables variables = variables_of(state, options_.variables);
  const Checkpoint checkpoint = read_for(variables, &Access::data(state.graph()), file);
  const std::lock_guard between_steps(state.timeline());
  apply(checkpoint, file, variables, state.environment(), options_);
  ++WeightResets::of(state.environment())->count;
}

std::string Saver::save(const std::string& folder) const {
  const StoredVariables variables = variables_of_eager_mode(options_.variables);
  require_something(variables, options_, kNoEagerVariables);
  std::unique_lock between_steps(eager_timeline());
  Checkpoint checkpoint = snapshot(variables, eager_environment(), options_);
  between_steps.unlock();
  mark_layer_names(checkpoint, layer_aliases(nullptr));
  if (!options_.variables) checkpoint.other_variables.merge(values_waiting_for_variables());
  return files_->add(folder, checkpoint, options_.max_to_keep);
}

void Saver::restore(const std::string& path) const {
  const std::string file = checkpoint_file(path);
  const StoredVariables variables = variables_of_eager_mode(options_.variables);
  Checkpoint checkpoint = read_for(variables, nullptr, file);
  const std::lock_guard between_steps(eager_timeline());
  apply(checkpoint, file, variables, eager_environment(), options_);
  if (options_.variables) return;
  std::erase_if(checkpoint.other_variables, [&](const auto& entry) { return variables.contains(entry.first); });
  restore_when_made(std::move(checkpoint.other_variables));
}

}  // namespace engine::train
