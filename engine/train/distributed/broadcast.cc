// The collective that copies variables, and its op.
#include "engine/train/distributed/broadcast.h"

#include <map>

#include "engine/device/cpu.h"
#include "engine/device/variable_state.h"
#include "engine/graph/build.h"
#include "engine/graph/registry.h"
#include "engine/graph/schedule_marks.h"
#include "engine/ops/state/eager_variables.h"
#include "engine/runtime/environment.h"
#include "engine/runtime/weight_resets.h"
#include "engine/train/distributed/world.h"

namespace engine::internal {
namespace {

constexpr std::string_view kBroadcastVariables = "BroadcastVariables";

using Variables = std::map<std::string, VariableState*>;

struct Broadcast final : Collective {
  using Collective::Collective;

  void run(Channel& channel) override {
    for (Tensor& value : values) channel.broadcast(value.data(), value.byte_size(), 0);
  }

  std::vector<Tensor> values;
};

void broadcast(Variables variables, const std::vector<std::string>& model) {
  World& job = World::get();
  std::erase_if(variables, [](const auto& entry) {
    return !entry.second->is_initialized() || !kPlain.contains(entry.second->dtype());
  });
  std::vector<std::string> clauses;
  std::vector<Tensor> values;
  for (const auto& [name, variable] : variables) {
    const Tensor value = variable->read();
    clauses.push_back(text("has the variable '{}' ({} {})", name, value.dtype(), value.shape()));
    values.push_back(job.rank() == 0 ? value : Tensor::uninitialized(value.dtype(), value.shape()));
  }
  clauses.emplace_back("has no further variable");
  clauses.insert(clauses.end(), model.begin(), model.end());

  const auto copy = std::make_shared<Broadcast>(Intent(clauses));
  copy->values = std::move(values);
  job.submit(copy);
  job.wait(*copy);
  if (job.rank() == 0) return;
  auto value = copy->values.begin();
  for (const auto& [name, variable] : variables) variable->adopt(std::move(*value++));
}

struct LastBroadcast : Object {
  static constexpr std::string_view kKind = "the last broadcast";
  int64_t resets = -1;
};

// The run holds the session's writer lock.
TensorKernel broadcast_kernel(KernelSetup& setup) {
  return [&environment = dynamic_cast<Environment&>(setup.runtime()), resets = WeightResets::of(setup.runtime()),
          last = setup.node_state<LastBroadcast>(),
          model = setup.attr<std::vector<std::string>>("model")](std::span<const Tensor>, std::span<Tensor>) {
    const int64_t count = resets->count;
    if (last->resets == count) return;
    Variables variables;
    for (const auto& [key, object] : environment.all_state()) {
      if (auto* variable = dynamic_cast<VariableState*>(object.get())) variables[variable->name()] = variable;
    }
    broadcast(std::move(variables), model);
    last->resets = count;
  };
}

void register_broadcast_op() {
  op_registry().add({.signature = text("{}() -> ()", kBroadcastVariables),
                     .attrs = {{"model", Attr()}},
                     .shape = [](ShapeContext&) {},
                     .gradient = no_gradient,
                     .effect = Effect::writes_variables});
  for (const std::string& set : cpu_instruction_sets()) {
    cpu_kernels(set).add({.op = kBroadcastVariables, .prepare_tensors = broadcast_kernel});
  }
}

}  // namespace

Operation broadcast_variables_op(const std::vector<std::string>& model) {
  static std::once_flag registered;
  std::call_once(registered, register_broadcast_op);
  BuildContext unconditional = build_context();
  unconditional.control_inputs.clear();
  const Scope scope = enter(std::move(unconditional));
  return make_operation(kBroadcastVariables, {}, {{"model", model}, {std::string(kRunsEarly), true}});
}

void broadcast_eager_variables() {
  const std::vector<Variable> alive = eager_variables();
  Variables variables;
  for (const Variable& variable : alive) {
    variables[variable.name()] = &object_as<VariableState>(Access::output(variable.handle()).info().value);
  }
  broadcast(std::move(variables), {});
}

}  // namespace engine::internal
