// The runtime's services to kernels.
#include "engine/runtime/environment.h"

#include "engine/device/cpu.h"
#include "engine/runtime/program.h"

namespace engine::internal {

ObjectPointer Environment::state(std::string_view key, const std::function<ObjectPointer()>& make) {
  if (owner_ != nullptr) return owner_->state(key, make);
  const std::lock_guard guard(mutex_);
  const auto found = state_.find(key);
  if (found != state_.end()) return found->second;
  const ObjectPointer made = make();
  if (on_new_state) on_new_state(key, made);
  return state_.emplace(key, made).first->second;
}

TensorKernel Environment::compile(std::shared_ptr<const Function> function, std::span<const Tensor> constants) {
  auto program = std::make_shared<Program>(Source(*function), *this, Program::Caller::engine, constants);
  return [program](std::span<const Tensor> inputs, std::span<Tensor> outputs) { program->run(inputs, outputs); };
}

std::map<std::string, ObjectPointer, std::less<>> Environment::all_state() const {
  if (owner_ != nullptr) return owner_->all_state();
  const std::lock_guard guard(mutex_);
  return state_;
}

Environment& eager_environment() {
  static Environment environment(cpu_kernels(), 0);
  return environment;
}

}  // namespace engine::internal
